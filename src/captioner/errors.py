"""Errors that a user can fix. Commands print these without a traceback."""


class CaptionerError(Exception):
    """The base class of this package's errors."""


class InputError(CaptionerError):
    """An image, data file or recipe can't be used."""


class ModelError(CaptionerError):
    """A checkpoint or backbone can't be found or read."""


class DeviceError(CaptionerError):
    """The device is absent, broken or too small: the machine's fault, never an image's."""


def raise_for_bad_images(faults: list[str], problem: str) -> None:
    """Raise one `InputError` that lists `faults`, if there are any, so that one run finds them all."""
    if faults:
        rest = [f"and {len(faults) - 20} more"] if len(faults) > 20 else []
        raise InputError("\n  ".join([f"{len(faults)} of the images {problem}:", *faults[:20], *rest]))
