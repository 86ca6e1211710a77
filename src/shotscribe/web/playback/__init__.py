"""Serves video to browsers: the file itself where they can play it, or else a copy that FFmpeg makes."""
