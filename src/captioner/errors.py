"""Faults that a person can mend. Commands print these without a traceback."""


class CaptionerError(Exception):
    pass


class InputError(CaptionerError):
    """An image, data file or recipe can't be used."""


class ModelError(CaptionerError):
    """A checkpoint or backbone can't be found or read."""


class DeviceError(CaptionerError):
    """The device is absent, broken or too small: the machine's fault, never an image's."""
