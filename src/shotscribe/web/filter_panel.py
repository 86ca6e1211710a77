"""Works out the search page's filters: those in force, and the values on offer with their counts."""

import heapq
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from archive.catalogue.conditions import PREFIX, Condition, split_condition
from archive.catalogue.records import field_id
from archive.errors import InvalidInput
from archive.search import FieldValues
from archive.search.filters import catalogue_fields, parse_filters
from shotscribe.web.guard import Guard
from shotscribe.web.search_parameters import SearchParameters

MAX_FIELDS = 40  # a typed filter reaches the others
MAX_VALUES = 10
OPERATORS = {"=": ": ", ">=": " ≥ ", "<=": " ≤ "}


@dataclass(frozen=True)
class Choice:
    value: str
    shots: int
    chosen: bool
    link: str  # chooses it in place of the field's chosen value, or else removes it


@dataclass(frozen=True)
class Facet:
    label: str
    choices: list[Choice]


def filters_in_force(search: SearchParameters) -> Iterator[tuple[str, str]]:
    """Yield a label for each filter that narrows the hits, with the link that removes it."""
    if search.folder:
        yield f"Folder: {search.folder}", search.link(folder="")
    if search.prefix:
        yield f"Path starts with: {search.prefix}", search.link(prefix="")
    for name in search.field if len(search.field) > 1 else ():  # the page's menu can show only one
        yield f"In: {name.replace('_', ' ')}", search.link(field=[each for each in search.field if each != name])
    for text in search.where:
        yield _filter_label(text), search.link(where=[each for each in search.where if each != text])


def facets(guard: Guard, search: SearchParameters) -> list[Facet]:
    """Count each field's values. A field with a chosen value is counted without it, so the others stay on offer."""
    query = search.query()
    chosen: dict[str, dict[str, Condition]] = {}  # by field, then by the filter's text
    for text, condition in zip(search.where, parse_filters(search.where), strict=True):
        if split_condition(text)[1] == "=":
            chosen.setdefault(_identity(condition.field, bool(catalogue_fields([condition]))), {})[text] = condition
    counted = _by_field(guard.field_values(query, MAX_VALUES))
    for name, own in chosen.items():
        others = tuple(text for text in search.where if text not in own)
        if values := _by_field(guard.field_values(replace(query, where=others), MAX_VALUES)).get(name):
            counted[name] = values
    shown = heapq.nlargest(MAX_FIELDS, counted, key=lambda name: (name in chosen, counted[name].values[0].shots))
    return [
        Facet(_field_label(counted[name].field), list(_choices(search, counted[name], chosen.get(name, {}))))
        for name in sorted(shown, key=lambda name: (name.startswith(PREFIX), name))
    ]


def _choices(search: SearchParameters, field: FieldValues, chosen: dict[str, Condition]) -> Iterator[Choice]:
    for each in field.values:
        with suppress(InvalidInput):  # no filter can name a value such as the ambiguous date 01/02/1987
            (condition,) = parse_filters([text := f"{field.field}={each.value}"])
            same = [typed for typed, other in chosen.items() if other.ranges == condition.ranges]
            where = [typed for typed in search.where if typed not in (same or chosen)] + ([] if same else [text])
            yield Choice(each.value, each.shots, bool(same), search.link(where=where))


def _by_field(fields: list[FieldValues]) -> dict[str, FieldValues]:
    return {_identity(each.field.removeprefix(PREFIX), each.field.startswith(PREFIX)): each for each in fields}


def _identity(name: str, in_catalogue: bool) -> str:
    """Return what all the spellings of one field's name have in common."""
    return PREFIX + field_id(name) if in_catalogue else name


def _filter_label(text: str) -> str:
    with suppress(InvalidInput):  # a malformed one is shown as it was typed
        name, operator, value = split_condition(text)
        return f"{_field_label(name)}{OPERATORS[operator]}{value}"
    return text


def _field_label(name: str) -> str:
    bare = re.sub(f"(?i)^{re.escape(PREFIX)}", "", name).replace("_", " ")
    return bare[:1].upper() + bare[1:]
