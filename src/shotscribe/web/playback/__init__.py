"""Getting a video into a browser: as it is where that works, else as a copy made by FFmpeg."""
