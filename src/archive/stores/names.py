"""Converts between file names, which are any bytes, and keys, which are valid text.

A byte that isn't UTF-8 is written `%xNN`, so the Latin-1 file café.mp4 has the key `caf%xE9.mp4`. A name that already
holds such an escape gets its `%` written as `%x25`, so two files never share a key. Every other name is its own key.
"""

import os
import re
import unicodedata

_ESCAPED_BYTE = "x(25|[89A-F][0-9A-F])"
_NEEDS_ESCAPE = re.compile(f"[\udc80-\udcff]|%(?={_ESCAPED_BYTE})")  # Python reads an invalid byte NN as U+DCNN
_ESCAPE = re.compile(f"%{_ESCAPED_BYTE}".encode())


def from_os(name: str) -> str:
    """Read a name that `os` gave as UTF-8, so that no key depends on the locale."""
    return os.fsencode(name).decode(errors="surrogateescape")


def to_os(name: str) -> str:
    """Undo `from_os`."""
    return os.fsdecode(name.encode(errors="surrogateescape"))


def name_to_key(name: str) -> str:
    """Escape a file name or relative path, as `from_os` gives it."""
    return _NEEDS_ESCAPE.sub(lambda match: f"%x{ord(match[0]) & 0xFF:02X}", name)


def key_to_name(key: str) -> str:
    """Undo `name_to_key`."""
    data = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), key.encode(errors="surrogateescape"))
    return data.decode(errors="surrogateescape")


def input_to_key(text: str) -> str:
    """Read what a person typed as a key. It may be one already, or a raw file name that their shell completed."""
    return name_to_key(from_os(text)) if re.search("[\udc80-\udcff]", text) else text


def compose(text: str) -> str:
    """Normalise to NFC, the form that keyboards give. macOS often stores names decomposed, as NFD."""
    return unicodedata.normalize("NFC", text)


def has_prefix(key: str, prefix: str) -> bool:
    """Whether the key starts with a typed prefix, whichever of them has its accents composed."""
    prefix = input_to_key(prefix)
    return key.startswith(prefix) or compose(key).startswith(compose(prefix))


def listing_prefix(prefix: str) -> str:
    """The start of a typed prefix that is the same composed and decomposed. Listing it finds keys in either form."""
    prefix = input_to_key(prefix)
    forms = [prefix, compose(prefix), unicodedata.normalize("NFD", prefix)]
    return os.path.commonprefix(forms)  # noqa: RUF071  (by characters, as keys are matched)
