"""Says which part of the review list is wanted. The list shrinks as people work, so a cursor marks a place in it."""

import base64
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter

from archive.catalogue import Condition
from archive.errors import InvalidInput


class ReviewCursor(NamedTuple):
    """A shot's place in the list, which runs by falling doubt, then by key and number. The shot needn't be in it."""

    doubt: Annotated[float, Field(allow_inf_nan=False)]
    key: str
    number: Annotated[int, Field(ge=1, lt=1 << 31)]

    def encode(self) -> str:
        return base64.urlsafe_b64encode(_JSON.dump_json(self)).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str) -> "ReviewCursor":
        try:
            return _JSON.validate_json(base64.urlsafe_b64decode(f"{text}=="))
        except ValueError as error:
            raise InvalidInput("that is no place in the review list; start from the list's first page") from error


_JSON = TypeAdapter(ReviewCursor)


@dataclass(frozen=True)
class ReviewPlan:
    """A request for the review list, as a backend runs it."""

    prefix: str  # of a key in NFC
    filters: list[Condition]  # on attributes that belong to the whole video
    excluded_keys: frozenset[str]  # in NFC
    after: ReviewCursor | None
