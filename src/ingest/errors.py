"""The errors that ingest raises for a bad input file."""


class UnreadableVideo(Exception):
    """The file cannot be annotated, and trying again won't help. The message gives the cause in plain words.

    Faults of the machine, such as a full disk or no memory, stay `OSError` and `MemoryError`.
    """


class UnreadableSubtitles(Exception):
    """A subtitle file gives no line of the video's speech. The message gives the cause in plain words."""
