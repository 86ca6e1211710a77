"""Reading a data file, and finding the images that it names."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from captioner.errors import InputError, raise_for_bad_images


def read_text(path: Path) -> str:
    """Read UTF-8, UTF-16 or UTF-32 text. Raises `InputError`."""
    try:
        contents = path.read_bytes()
        return contents.decode(json.detect_encoding(contents))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}, line {line}: not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel)') from None


@contextmanager
def parsing(path: Path, expected: str) -> Iterator[None]:
    """Turn the errors of a malformed file into an `InputError` that says what was expected."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})") from None
    except KeyError as error:
        raise InputError(f"{path}: expected {expected}, but found no {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{path}: expected {expected} ({error})") from None


def find_files(names: Sequence[str], folders: Sequence[Path], preferred: int = 0) -> list[Path]:
    """Find each named image in `folders`. Raises `InputError` if any is missing.

    Data sets reuse names such as `1.jpg`, so the folder that holds most of these images is searched first. Among equals
    that is `folders[preferred]`: the second --images goes with the second --train.
    """
    rotated = [*folders[preferred:], *folders[:preferred]]
    found = [[_find(folder, name) for name in names] for folder in rotated]
    found.sort(key=lambda paths: paths.count(None))
    paths = [next(filter(None, places), None) for places in zip(*found, strict=True)]
    missing = [name for name, path in zip(names, paths, strict=True) if path is None]
    raise_for_bad_images(missing, f"are not in {' or '.join(map(str, folders))}")
    return list(filter(None, paths))


def _find(folder: Path, name: str) -> Path | None:
    name = name.replace("\\", "/")  # typed on Windows
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))  # macOS writes NFD
    return next((path for spelling in spellings if (path := folder / spelling).is_file()), None)
