"""An archive's own records of its videos: how they are imported, stored and filtered."""

from archive.catalogue.conditions import Condition, parse_condition
from archive.catalogue.records import Record
from archive.catalogue.store import Catalogue, UnknownField

__all__ = ["Catalogue", "Condition", "Record", "UnknownField", "parse_condition"]
