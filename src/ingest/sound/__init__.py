"""A video's audio and subtitles, timed on the clock of its picture."""
