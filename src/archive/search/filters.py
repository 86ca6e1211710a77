"""The `where` filters, such as `colour=monochrome`, `length>=5` and `rights=cleared`.

A shot's attributes are indexed as strings like `length=000000012.500`, which sort in the order of their values. A
filter is a range of such strings, so backends know nothing of fields. To add a field, list it in `FILTER_FIELDS`.
Any other name is a field of the catalogue, whose strings belong to the whole video.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from archive.catalogue.conditions import (
    LAST_CHARACTER,
    PREFIX,
    AttributeRange,
    Condition,
    parse_condition,
    split_condition,
)
from archive.errors import InvalidInput
from archive.search.documents import Document

MAX_FILTERS = 20
MAX_SECONDS = 999_999_999

_SECONDS = re.compile(r"([0-9]{0,9})(?:[.,]([0-9]{1,9}))?\s*(?:s|secs?|seconds?)?", re.IGNORECASE)


class FilterField(Protocol):
    def value(self, document: Document) -> str | None:
        """Return the shot's value as a string that sorts in order, or None if it is unknown."""

    def bounds(self, operator: str, text: str) -> tuple[str, str]:
        """Return the lowest and highest value that a filter accepts. Raises `ValueError`, saying what to give."""


@dataclass(frozen=True)
class ChoiceField:
    """A field with a few values, each with its other spellings. If `ordered`, they are in alphabetical order too."""

    read: Callable[[Document], str | None]
    choices: dict[str, str]
    ordered: bool = False

    def value(self, document: Document) -> str | None:
        return self.read(document)

    def bounds(self, operator: str, text: str) -> tuple[str, str]:
        if operator == "=" or self.ordered:
            for choice, spellings in self.choices.items():
                if _normalise(text) in (_normalise(choice), *spellings.split()):
                    return _bounds(operator, choice)
        raise ValueError(f"{'=, >= or <=' if self.ordered else '='} and one of {', '.join(self.choices)}")


class LengthField:
    """A shot's length in seconds. `=` accepts whatever rounds to the number as it is typed."""

    def value(self, document: Document) -> str:
        return _sortable(document.end_s - document.start_s)

    def bounds(self, operator: str, text: str) -> tuple[str, str]:
        typed = _SECONDS.fullmatch(text)
        if not typed or not any(typed.groups()):
            raise ValueError("=, >= or <= and a number of seconds, as in length>=2.5")
        whole, decimals = typed.groups("")
        seconds, margin = float(f"0{whole}.{decimals}"), 0.5 / 10 ** len(decimals)
        if operator == "=":
            return _sortable(seconds - margin), _sortable(seconds + margin)
        return _bounds(operator, _sortable(seconds))


FILTER_FIELDS: dict[str, FilterField] = {
    "colour": ChoiceField(
        lambda shot: shot.colour,
        {
            "colour": "color coloured colored",
            "monochrome": "mono bw bandw bnw blackwhite blackandwhite grey gray greyscale grayscale sepia",
        },
    ),
    "motion": ChoiceField(
        lambda shot: shot.motion,
        {"static": "still fixed locked lockedoff", "pan": "panning", "tilt": "tilting", "zoom": "zooming"},
    ),
    "size": ChoiceField(
        lambda shot: shot.size,
        {"close-up": "close cu", "medium": "mid ms mediumshot midshot", "wide": "long ws ls wideshot longshot"},
        ordered=True,
    ),
    "length": LengthField(),
}
FIELD_SPELLINGS = {"color": "colour", "movement": "motion", "shotsize": "size"} | dict.fromkeys(
    ("duration", "durations", "lengths", "shotlength"), "length"
)


def attribute_strings(document: Document) -> dict[str, str]:
    """Return, by field, the strings that a backend indexes for a shot's known attributes."""
    return {name: f"{name}={value}" for name, field in FILTER_FIELDS.items() if (value := field.value(document))}


def parse_filters(texts: Sequence[str]) -> list[Condition]:
    """Parse filters, all of which a hit must meet. Raises `InvalidInput`, listing the choices."""
    if len(texts) > MAX_FILTERS:
        raise InvalidInput(f"a search takes at most {MAX_FILTERS} filters, not {len(texts)}")
    return [_parse_filter(text) for text in texts]


def catalogue_fields(filters: Sequence[Condition]) -> list[str]:
    """Return the names of the catalogue's fields among the filters."""
    return [each.field for each in filters if each.ranges[0].low.startswith(PREFIX)]


def _parse_filter(text: str) -> Condition:
    typed, operator, value = split_condition(text)
    name = FIELD_SPELLINGS.get(_normalise(typed), _normalise(typed))
    if name not in FILTER_FIELDS:
        return parse_condition(text)
    try:
        low, high = FILTER_FIELDS[name].bounds(operator, value)
    except ValueError as error:
        raise InvalidInput(
            f"can't filter by {text!r}: {name} takes {error}. A catalogue's field of that name is {PREFIX}{typed}"
        ) from error
    return Condition(name, (AttributeRange(f"{name}={low}", f"{name}={high}"),))


def _bounds(operator: str, value: str) -> tuple[str, str]:
    return "" if operator == "<=" else value, LAST_CHARACTER if operator == ">=" else value


def _normalise(text: str) -> str:
    """Keep only letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", text.casefold())


def _sortable(seconds: float) -> str:
    return f"{min(max(seconds, 0), MAX_SECONDS):013.3f}"
