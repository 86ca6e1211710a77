"""Speech recognition: voice activity detection and Whisper."""
