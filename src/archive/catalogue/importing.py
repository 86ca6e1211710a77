"""Imports a table into the catalogue. A file's columns replace those fields of its videos, and other fields stay."""

from functools import partial
from itertools import islice

from pydantic import BaseModel

from archive.catalogue.columns import DateOptions, normalise_columns
from archive.catalogue.joining import Joiner, Target
from archive.catalogue.records import Record, is_description, is_title, merge
from archive.catalogue.store import Catalogue, Shard, shard_path
from archive.catalogue.tables import Row, Table
from archive.library import Archive
from archive.parallel import in_parallel

PREVIEW_RECORDS = 5


class RowReference(BaseModel):
    place: str
    key: str


class SkippedRow(BaseModel):
    place: str
    reason: str


class ImportReport(BaseModel):
    """What an import did, or would do. `added`, `updated` and `unchanged` count records."""

    rows: int
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    fields: list[str]
    searchable_fields: list[str]
    date_fields: list[str]
    unmatched: list[RowReference] = []
    """Rows that match no video. They are kept for videos that come later."""
    skipped: list[SkippedRow] = []
    warnings: list[str]
    preview: dict[str, Record] = {}
    """The first records, as they were read."""


def import_table(
    archive: Archive,
    table: Table,
    dates: DateOptions = DateOptions(),  # noqa: B008  (it is frozen)
    *,
    by_name: bool = False,
    dry_run: bool = False,
) -> ImportReport:
    """Store a table's rows, except those of erased videos.

    An ambiguous date raises `InvalidInput`, and a damaged shard `UnusableObject`, before anything is written.
    """
    date_fields, fields = normalise_columns(table, dates), list(table.columns.values())
    searchable = [name for name in fields if is_title(name) or is_description(name)]
    report = ImportReport(
        rows=len(table.rows),
        fields=fields,
        searchable_fields=searchable,
        date_fields=date_fields,
        warnings=table.warnings,
    )
    catalogue = Catalogue(archive.annotations)
    stored = catalogue.snapshot()
    joiner = Joiner(archive, stored, table.rows, by_name=by_name)
    records = _join(table.rows, joiner, report)
    report.preview = {target.name: record for target, record in islice(records.items(), PREVIEW_RECORDS)}
    changes: dict[str, dict[Target, Record]] = {}  # by shard
    blank: Record = {name: [] for name in fields}
    for target, record in records.items():
        before = stored.read(target.name) if target.is_key else stored.waiting(target.name)
        if merge(before, blank | record) == before:
            report.unchanged += 1
            continue
        report.updated += bool(before)
        report.added += not before
        changes.setdefault(shard_path(target.name), {})[target] = blank | record
    if not dry_run:
        in_parallel(lambda path: catalogue.change(path, partial(_apply, changes[path])), changes)
    return report


def _join(rows: list[Row], joiner: Joiner, report: ImportReport) -> dict[Target, Record]:
    """Return each video's record. Several rows for one video give it all their values."""
    records: dict[Target, Record] = {}
    repeated, shared, by_name = [], [], []
    for row in rows:
        found = joiner.targets(row) if row.keys else []
        if not (targets := [target for target in found if not joiner.is_erased(target)]):
            reason = "its video was erased" if found else "it names no video"
            report.skipped.append(SkippedRow(place=row.place, reason=reason))
        elif not any(map(joiner.is_present, targets)):
            report.unmatched.append(RowReference(place=row.place, key=targets[0].name))
            by_name += [f"{row.place} gives a video's name without its whole key"] if joiner.names_of(row) else []
        elif len(targets) > 1:
            shared.append(f"{row.place} describes both {targets[0].name} and {targets[1].name}")
        for target in targets:
            if (earlier := records.setdefault(target, row.fields)) != row.fields:
                repeated.append(f"{row.place} describes {target.name} a second time")
                records[target] = _combine(earlier, row.fields)
    for remarks, advice in (
        (repeated, "The video gets the values of all its rows"),
        (shared, "Each of the videos gets the row"),
        (by_name, "To join by names, give --by-name"),
    ):
        if remarks:
            more = f", and so on in {len(remarks) - 1:,} more" if len(remarks) > 1 else ""
            report.warnings.append(f"{remarks[0]}{more}. {advice}")
    return records


def _combine(first: Record, second: Record) -> Record:
    return {name: list(dict.fromkeys([*first.get(name, ()), *second.get(name, ())])) for name in first | second}


def _apply(changes: dict[Target, Record], shard: Shard) -> None:
    for target, fields in changes.items():
        records = shard.records if target.is_key else shard.waiting
        records[target.name] = merge(records.get(target.name, {}), fields)
        if not records[target.name]:
            del records[target.name]
