"""Turn a media file into facts, shots, keyframes, audio and subtitles. Start at `ingest.video.ingest_video`."""
