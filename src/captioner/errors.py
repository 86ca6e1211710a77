"""Faults that a person can mend. Commands print these without a traceback."""


class CaptionerError(Exception):
    pass


class InputError(CaptionerError):
    """An image, data file or recipe can't be used."""


class ModelError(CaptionerError):
    """A checkpoint or backbone can't be found or read."""


class DeviceError(CaptionerError):
    """The device is absent, broken or too small: the machine's fault, never an image's."""


def refuse_all(faults: list[str], what_is_wrong: str) -> None:
    """Names many faulty images in one error, so that they aren't found one run at a time."""
    if faults:
        rest = [f"and {len(faults) - 20} more"] if len(faults) > 20 else []
        raise InputError("\n  ".join([f"{len(faults)} of the images {what_is_wrong}:", *faults[:20], *rest]))
