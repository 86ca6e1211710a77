"""A media file becomes facts, shots and keyframes. Start at `ingest.video.ingest_video`."""
