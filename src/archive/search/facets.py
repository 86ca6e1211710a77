"""The values that a filter panel offers. Each is indexed as one more attribute string, so backends can count them."""

from collections.abc import Iterator, Mapping

from archive.catalogue.conditions import PREFIX, record_strings
from archive.catalogue.records import Record, field_id, fold, fold_value, is_description, split_values
from archive.catalogue.values import read_period
from archive.search.filters import FILTER_FIELDS, ChoiceField
from archive.search.results import FieldValues, ValueCount

FACET = "facet="
COUNTED_PREFIXES = (FACET, *(f"{name}=" for name, each in FILTER_FIELDS.items() if isinstance(each, ChoiceField)))
MAX_VALUE_CHARACTERS = 100


def video_strings(record: Record) -> list[str]:
    """Return the attribute strings that all of a video's shots share."""
    return sorted({*record_strings(record), *_facet_strings(record)})


def group_by_field(counts: Mapping[str, int], limit: int) -> list[FieldValues]:
    """Turn counts by string into each field's commonest values. Spellings that filter alike join the commonest."""
    names: dict[str, str] = {}
    fields: dict[str, dict[str, ValueCount]] = {}
    for string, shots in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        name, _, value = string.removeprefix(FACET).partition("=")
        values = fields.setdefault(names.setdefault(field_id(name), name), {})
        values.setdefault(fold_value(value), ValueCount(value=value, shots=0)).shots += shots
    return [
        FieldValues(field=name, values=sorted(fields[name].values(), key=lambda each: -each.shots)[:limit])
        for name in sorted(fields, key=lambda name: (name.startswith(PREFIX), fold(name)))
    ]


def _facet_strings(record: Record) -> Iterator[str]:
    """Yield each short value once, as the catalogue writes it. A date is offered as its year."""
    for name, values in record.items():
        items = (item for value in values if not is_description(name) for item in split_values(value))
        label = " ".join(name.translate(str.maketrans("<>=!", "    ")).split())
        for item in {fold_value(each): each for each in map(_year_or_text, items)}.values():
            if label and len(item) <= MAX_VALUE_CHARACTERS:
                yield f"{FACET}{PREFIX}{label}={item}"


def _year_or_text(text: str) -> str:
    period = read_period(text)
    return str(period.first.year) if period and period.first.year == period.last.year else text
