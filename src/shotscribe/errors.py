"""The ways in which an attempt ends early. Which one it is decides whether the video pays with a try."""


class SettingsError(Exception):
    """A setting has a value that can't be used. The message names it."""


class MachineFault(Exception):
    """No video could succeed here now: a broken GPU, a missing model, a full disk. Costs no try."""


class OutOfMemory(MachineFault):
    """The machine's fault at first. Once it has ended many attempts in a row, the video is to blame after all."""


class Crash(Exception):
    """The model process died, hung or raised while it worked on the video. Costs a try."""


class BadVideo(Exception):
    """The file can't be annotated, and another try wouldn't change that."""


class Interrupted(Exception):
    """The worker is stopping, or the source has changed. Costs no try."""
