"""The application's errors. The one that ends an attempt decides whether that counts as one of the video's tries."""


class SettingsError(Exception):
    """A setting has a value that can't be used. The message names it."""


class AnnotationError(Exception):
    """`shotscribe.annotate` could make no sidecar. The message says why."""


class MachineFault(Exception):
    """No video could succeed on this machine now: a model is missing or the disk is full. Costs no try."""


class ResourceFault(MachineFault):
    """Memory ran out or the GPU failed in mid-video. Either the machine or the video may be the cause.

    It costs no try at first, and one try each time once it has ended several attempts at a video in a row.
    """


class Crash(Exception):
    """The model process died, hung or raised while it worked on the video. Costs a try."""


class BadVideo(Exception):
    """The file can't be annotated, and another try wouldn't change that."""


class Interrupted(Exception):
    """The worker is stopping, or the source has changed. Costs no try."""
