"""A video's catalogue record, and the rules for its fields' names."""

import re
import unicodedata
from functools import lru_cache

Record = dict[str, list[str]]  # each field's values, by its name as the catalogue writes it

_TITLE = re.compile(
    "(?<!sub)(?<!unter)(?<!onder)(?<!sous)(?<!sotto)(title|titel|titre|t[ií]tulo|titolo|tytuł|название)"
)
_DESCRIPTION = re.compile(
    "descri|synops|sinops|summary|abstract|shotlist|subject|keyword|beschreibung|beschrijving|inhalt|résumé|описание"
)
_SEPARATOR = re.compile(r"[;|\n]")


def fold(text: str) -> str:
    """Return text in the form that is compared: in lower case, composed, and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_value(text: str) -> str:
    """Fold a value, and drop a full stop at its end."""
    return fold(text).removesuffix(".")


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Return a field's name as words in lower case with underscores: `Tape No.` is `tape_no`."""
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in fold(name)).split()
    return "_".join(words) or fold(name)


@lru_cache(4096)
def field_id(name: str) -> str:
    """Return what identifies a field, so that `Tape No.`, `tape_no` and `TapeNo` are one."""
    return plain_name(name).replace("_", "")


def is_title(name: str) -> bool:
    return _TITLE.search(field_id(name)) is not None


def is_description(name: str) -> bool:
    return not is_title(name) and _DESCRIPTION.search(field_id(name)) is not None


def titles(record: Record) -> list[str]:
    """Return the values of the fields that are named as titles, those of `title` itself first."""
    names = sorted(filter(is_title, record), key=lambda name: field_id(name) != "title")
    return list(dict.fromkeys(value for name in names for value in record[name]))


def descriptions(record: Record) -> list[str]:
    """Return the values of the fields that are named as descriptions, synopses or subjects."""
    return list(dict.fromkeys(value for name in filter(is_description, record) for value in record[name]))


def split_values(text: str) -> list[str]:
    """Split a list that was typed into one cell at its semicolons, bars and line breaks."""
    return [part for part in map(str.strip, _SEPARATOR.split(text)) if part]


def merge(record: Record, changes: Record) -> Record:
    """Return a record with each field of `changes` in place of its own. A field without values is removed."""
    fields = {field_id(name): (name, values) for each in (record, changes) for name, values in each.items()}
    return {name: values for name, values in fields.values() if values}
