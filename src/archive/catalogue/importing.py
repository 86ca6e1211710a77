"""Imports a table into the catalogue. A file's columns replace those fields of its videos, and other fields stay."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from pydantic import BaseModel

from archive.catalogue.columns import DateOptions, normalise_columns
from archive.catalogue.conditions import parse_condition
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
    released: list[str] = []
    """Videos whose records met an embargo's conditions, and no longer do."""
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
    embargoes: Sequence[list[str]] = (),
) -> ImportReport:
    """Store a table's rows, except those of erased videos. `embargoes` has each embargo's conditions.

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
    records, errors = _join(table.rows, joiner, report)
    report.preview = {target.name: record for target, record in islice(records.items(), PREVIEW_RECORDS)}
    changes: dict[str, dict[Target, Record]] = {}  # by shard
    blank: Record = {name: [] for name in fields}
    rules = [[parse_condition(text) for text in where] for where in embargoes]

    def is_embargoed(record: Record) -> bool:
        return any(all(condition.is_met_by(record) for condition in rule) for rule in rules)

    for target, record in records.items():
        before = stored.read(target.name) if target.is_key else stored.waiting(target.name)
        cleared = {name: [] for name in fields if name not in errors[target]} if target in errors else blank
        if (after := merge(before, cleared | record)) == before:
            report.unchanged += 1
            continue
        report.updated += bool(before)
        report.added += not before
        changes.setdefault(shard_path(target.name), {})[target] = cleared | record
        if joiner.is_present(target) and is_embargoed(before) and not is_embargoed(after):
            report.released.append(target.name)
    releases = [f"this takes {key} out of an embargo by catalogue field" for key in report.released]
    _warn(report, releases, "To keep a video hidden, run: shotscribe embargo KEY")
    if not dry_run:
        in_parallel(lambda path: catalogue.change(path, partial(_apply, changes[path])), changes)
    return report


def _join(rows: list[Row], joiner: Joiner, report: ImportReport) -> tuple[dict[Target, Record], dict[Target, set[str]]]:
    """Return each video's record, and its columns that hold errors. Several rows give a video all their values."""
    records: dict[Target, Record] = {}
    errors: dict[Target, set[str]] = {}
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
            if row.errors:
                errors.setdefault(target, set()).update(row.errors)
            if (earlier := records.setdefault(target, row.fields)) != row.fields:
                repeated.append(f"{row.place} describes {target.name} a second time")
                records[target] = _combine(earlier, row.fields)
    _warn(report, repeated, "The video gets the values of all its rows")
    _warn(report, shared, "Each of the videos gets the row")
    _warn(report, by_name, "To join by names, give --by-name")
    faulty = [f"{row.place} has an error such as #N/A in the column {name!r}" for row in rows for name in row.errors]
    _warn(report, faulty, "The field keeps any value that it had")
    return records, errors


def _warn(report: ImportReport, remarks: list[str], advice: str) -> None:
    """Make one warning of any remarks of one kind."""
    if remarks:
        more = f", and so on in {len(remarks) - 1:,} more" if len(remarks) > 1 else ""
        report.warnings.append(f"{remarks[0]}{more}. {advice}")


def _combine(first: Record, second: Record) -> Record:
    return {name: list(dict.fromkeys([*first.get(name, ()), *second.get(name, ())])) for name in first | second}


def _apply(changes: dict[Target, Record], shard: Shard) -> None:
    for target, fields in changes.items():
        records = shard.records if target.is_key else shard.waiting
        records[target.name] = merge(records.get(target.name, {}), fields)
        if not records[target.name]:
            del records[target.name]
