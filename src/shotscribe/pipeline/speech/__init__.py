"""Speech recognition: voice activity detection, the choice of channels and subtitles, and Whisper."""
