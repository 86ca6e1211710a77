"""Helpers for stored documents: sanitising typed text, parsing versioned JSON, and retrying conditional writes."""

import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from archive.errors import Conflict, InvalidInput, StoreError, UnusableObject

RETRY_TIMEOUT_S = 30
MAX_PAUSE_S = 0.5
MAX_INPUT_CHARACTERS = 100_000  # a longer text is refused unread, whatever tidying would leave of it

# No XML document may hold these, and the lone surrogates among them can't be written as UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Document = TypeVar("Document", bound=BaseModel)
Result = TypeVar("Result")


def check_length(text: str, subject: str, limit: int = MAX_INPUT_CHARACTERS) -> None:
    """Raise `InvalidInput`, naming the `subject`, if the text has over `limit` characters."""
    if len(text) > limit:
        raise InvalidInput(f"{subject} may have {limit:,} characters, and this has {len(text):,}")


def sanitize_text(text: str, subject: str = "", limit: int | None = None) -> str:
    """Strip text, normalise its line ends and remove control characters other than tabs.

    Raises `InvalidInput`, naming the `subject`, if over `limit` characters remain.
    """
    refuse_unread(text, subject, limit)
    text = _UNPRINTABLE.sub("", "\n".join(text.splitlines())).strip()
    if limit is not None:
        check_length(text, subject, limit)
    return text


def sanitize_line(text: str, subject: str = "", limit: int | None = None) -> str:
    """Sanitise text as `sanitize_text` does, and collapse it to one line."""
    refuse_unread(text, subject, limit)
    return sanitize_text(re.sub("[ \t\n]+", " ", sanitize_text(text)), subject, limit)


def refuse_unread(text: str, subject: str, limit: int | None) -> None:
    """Raise `InvalidInput` for a text that is so far over its `limit` that it isn't worth sanitising."""
    if limit is not None and len(text) > MAX_INPUT_CHARACTERS:
        check_length(text, subject, limit)


def parse_document(model: type[Document], data: bytes, name: str) -> Document:
    """Parse stored JSON. Raises `UnusableObject`, naming the file, if it is damaged or from a later release."""
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("schema_version",) and isinstance(problem["input"], int) and problem["input"] > 1:
            cause = f"is in format {problem['input']}, from a later release. Upgrade shotscribe to open it"
        else:
            where = ".".join(map(str, problem["loc"])) or "the file"
            cause = f"is damaged ({where}: {problem['msg']}). It is left as it is: mend it, or move it away"
        raise UnusableObject(f"{name} {cause}") from error


def retry_on_conflict(read_and_swap: Callable[[], Result], *, unless: type[Conflict] | tuple[()] = ()) -> Result:
    """Call a read-then-swap function until no other writer intervenes. A conflict of type `unless` is raised."""
    deadline, pause_s = time.monotonic() + RETRY_TIMEOUT_S, 0.01
    while True:
        try:
            return read_and_swap()
        except unless:
            raise
        except Conflict as error:
            if time.monotonic() > deadline:
                raise StoreError(f"too many writers at once, so nothing was saved ({error})") from error
        time.sleep(random.uniform(0, pause_s))
        pause_s = min(2 * pause_s, MAX_PAUSE_S)
