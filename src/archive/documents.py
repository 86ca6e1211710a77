"""What edits and decks share: both are typed by people, stored as versioned JSON and written conditionally."""

import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from archive.errors import Conflict, InvalidInput, StoreError, Unusable

PATIENCE_S = 30
LONGEST_PAUSE_S = 0.5

# No XML document may hold these, and the lone surrogates among them can't be written as UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

Document = TypeVar("Document", bound=BaseModel)
Result = TypeVar("Result")


def sanitize_text(text: str, what: str = "", limit: int | None = None) -> str:
    """With one kind of line end, and no control character but the tab."""
    text = _UNPRINTABLE.sub("", "\n".join(text.splitlines())).strip()
    if limit is not None and len(text) > limit:
        raise InvalidInput(f"{what} may have {limit:,} characters, and this has {len(text):,}")
    return text


def sanitize_line(text: str, what: str = "", limit: int | None = None) -> str:
    return sanitize_text(re.sub("[ \t\n]+", " ", sanitize_text(text)), what, limit)


def parse(model: type[Document], data: bytes, name: str) -> Document:
    try:
        return model.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["loc"] == ("schema_version",) and isinstance(problem["input"], int) and problem["input"] > 1:
            cause = f"is in format {problem['input']}, from a later release. Upgrade shotscribe to open it"
        else:
            where = ".".join(map(str, problem["loc"])) or "the file"
            cause = f"is damaged ({where}: {problem['msg']}). It is left as it is: mend it, or move it away"
        raise Unusable(f"{name} {cause}") from error


def keep_trying(read_and_swap: Callable[[], Result], *, unless: type[Conflict]) -> Result:
    """Repeat while other writers get in between the read and the swap."""
    deadline, pause_s = time.monotonic() + PATIENCE_S, 0.01
    while True:
        try:
            return read_and_swap()
        except unless:
            raise
        except Conflict as error:
            if time.monotonic() > deadline:
                raise StoreError(f"too many writers at once, so nothing was saved ({error})") from error
        time.sleep(random.uniform(0, pause_s))
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
