"""Reads a catalogue from PBCore XML: one description document, a collection, or any file that wraps them."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

from archive.catalogue.records import field_id
from archive.catalogue.tables import KEY_COLUMN, Table, missing_column
from archive.errors import InvalidInput

DOCUMENT = "pbcoreDescriptionDocument"
NAMES = {"assetDate": "date", "assetType": "type", "rightsSummary": "rights", "relationIdentifier": "relation"}
FILE_FIELDS = ("instantiation identifier", "instantiation location", "identifier")  # may name the video's file
# What kind of value an element holds is said by one of its attributes, or by a sibling.
KIND_ATTRIBUTES = ("titleType", "dateType", "descriptionType", "subjectType", "annotationType")
KIND_ELEMENTS = ("creatorRole", "contributorRole", "publisherRole", "coverageType", "relationType")
LEFT_OUT = ("instantiationEssenceTrack", "instantiationPart", "extensionEmbedded", "rightsEmbedded")


def read_pbcore(data: bytes, key_column: str) -> Table:
    """Read a row from each description document. Raises `InvalidInput`.

    Without another `key_column`, a document that has no identifier of the source `key` offers all its identifiers.
    """
    table = Table()
    for number, document in enumerate(_documents(data), 1):
        values = list(_values(document))
        keys = [text for name, text in values if field_id(name) == field_id(key_column)]
        if field_id(key_column) == KEY_COLUMN and not keys:
            keys = [text for wanted in FILE_FIELDS for name, text in values if name == wanted]
        fields = [(table.add_column(name), text) for name, text in values if field_id(name) != KEY_COLUMN]
        table.add_row(f"document {number}", keys, fields)
    if not table.rows:
        raise InvalidInput(f"it is XML, but holds no {DOCUMENT}. Save a spreadsheet as .xlsx or CSV")
    if not any(row.keys for row in table.rows):
        raise missing_column(key_column, table.columns.values())
    return table


def _documents(data: bytes) -> Iterator[Element]:
    try:
        for _, element in iterparse(io.BytesIO(data.lstrip())):
            if _tag(element) == DOCUMENT:
                yield element
                element.clear()
    except (ParseError, LookupError, ValueError) as error:
        raise InvalidInput(f"it isn't well-formed XML in the encoding that it declares ({error})") from error


def _values(parent: Element, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value below an element with its field's name, and again under its kind if it has one."""
    sibling_kinds = [_text(each) for each in parent if _short_tag(each) in KIND_ELEMENTS]
    for element in parent:
        tag = _short_tag(element)
        if tag in KIND_ELEMENTS or tag in LEFT_OUT:
            continue
        if tag == "extensionWrap":
            parts = {_tag(each): _text(each) for each in element}
            yield prefix + (parts.get("extensionElement") or "extension"), parts.get("extensionValue", "")
        elif len(element):
            yield from _values(
                element, prefix or {"part": "part ", "instantiationRights": "instantiation "}.get(tag, "")
            )
        else:
            name = prefix + NAMES.get(tag, re.sub("([a-z])([A-Z])", r"\1 \2", tag).lower())
            yield name, _text(element)
            source = element.get("source", "") if name.endswith("identifier") else ""
            for kind in filter(None, [source, *map(element.get, KIND_ATTRIBUTES), *sibling_kinds]):
                is_key = kind == source and field_id(source) == KEY_COLUMN and not prefix
                yield KEY_COLUMN if is_key else f"{name} ({kind})", _text(element)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _short_tag(element: Element) -> str:
    """Return `assetDate` for `pbcoreAssetDate`."""
    tag = _tag(element).removeprefix("pbcore")
    return tag[:1].lower() + tag[1:]


def _text(element: Element) -> str:
    """Return an element's text without the line breaks and indents that only lay out the file."""
    return " ".join((element.text or "").split())
