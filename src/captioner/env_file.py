"""Loads the `.env` file of the working directory."""

import codecs
import io
from pathlib import Path

from dotenv import load_dotenv

from captioner.errors import InputError

HOW_TO_FIX = 'Save it as UTF-8 (in Notepad: File, Save as, Encoding "UTF-8")'


def load_env_file() -> None:
    """Put the variables of `.env`, if there is one, into the environment. Those that are set already win.

    The file is UTF-8, with or without a byte order mark, and with any line endings. Raises `InputError` otherwise.
    """
    try:
        contents = Path(".env").read_bytes()
    except (FileNotFoundError, IsADirectoryError):  # a virtual environment is often called .env
        return
    except OSError as error:
        raise InputError(f"can't read .env: {error.strerror}") from None
    if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in contents:
        raise InputError(f'can\'t read .env: it is UTF-16 ("Unicode") text. {HOW_TO_FIX}')
    try:
        text = contents.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"can't read .env: line {line} isn't UTF-8, and is probably ANSI. {HOW_TO_FIX}") from None
    try:
        load_dotenv(stream=io.StringIO(text, newline=None))
    except ValueError as error:  # the environment refuses some names
        raise InputError(f"can't read .env: {error}") from None
