"""`shotscribe catalogue`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from archive.errors import InvalidInput
from archive.paths import expand_home
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, plain, print_json, refusal_as_json, say
from shotscribe.settings import load_settings

if TYPE_CHECKING:
    from archive.catalogue.importing import ImportReport

MAX_ROWS_LISTED = 20

app = typer.Typer(help="Keep the archive's own records of its videos.")


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"


ByName = Annotated[bool, typer.Option("--by-name", help="The column holds file names, in any folder and extension.")]
Order = Annotated[DateOrder | None, typer.Option(case_sensitive=False, help="How to read a date such as 01/02/1987.")]
EarliestYear = Annotated[
    int | None, typer.Option(min=1000, max=2900, metavar="YEAR", help="The first that a year of two digits may mean.")
]
TextColumns = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A column without dates. May be repeated.")]
Sheets = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A workbook's sheet to read. May be repeated.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="A CSV file's encoding, such as cp1250.")]


@app.command("import")
def import_file(
    file: Annotated[str, typer.Argument(metavar="FILE", help="CSV, a workbook (.xlsx, .xls, .ods) or PBCore XML.")],
    key_column: Annotated[str, typer.Option(metavar="NAME", help="The column that names each row's video.")] = "key",
    by_name: ByName = False,
    date_order: Order = None,
    earliest_year: EarliestYear = None,
    text: TextColumns = None,
    sheet: Sheets = None,
    encoding: Encoding = None,
    dry_run: flags.DryRun = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Join a catalogue's rows to videos, for search, filters and exports. Importing again updates them."""
    from archive.access import Embargoes
    from archive.catalogue.columns import DateOptions
    from archive.catalogue.files import read_table
    from archive.catalogue.importing import import_table

    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    dates = DateOptions(date_order, earliest_year, [key_column, *(text or ())])
    embargoes = [each.where for each in Embargoes(archive).read() if each.where and each.is_active]
    with refusal_as_json(json):
        try:
            table = read_table(expand_home(file), key_column, sheets=sheet or (), encoding=encoding)
            report = import_table(archive, table, dates, by_name=by_name, dry_run=dry_run, embargoes=embargoes)
        except InvalidInput as error:
            raise InvalidInput(plain(f"{file}: {error}. Nothing was imported")) from error
    for warning in report.warnings:
        note(f"warning: {warning}")
    if json:
        print_json({"dry_run": dry_run} | report.model_dump())
    else:
        _print_report(report, dry_run)


def _print_report(report: "ImportReport", dry_run: bool) -> None:
    for key, record in report.preview.items() if dry_run else ():
        say(key)
        for name, values in record.items():
            say(f"    {name}: {' '.join('; '.join(values).split())}")
    marks = dict.fromkeys(report.searchable_fields, " (searchable)") | dict.fromkeys(report.date_fields, " (dates)")
    say(f"Fields: {', '.join(name + marks.get(name, '') for name in report.fields)}")
    _print_rows("with no video yet, kept for later", [f"{row.place}: {row.key}" for row in report.unmatched])
    _print_rows("left out", [f"{row.place}: {row.reason}" for row in report.skipped])
    records = f"{count(report.added, 'record')} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    say(f"{'Would import' if dry_run else 'Imported'} {count(report.rows - len(report.skipped), 'row')}: {records}.")


def _print_rows(heading: str, lines: list[str]) -> None:
    if lines:
        say(f"{count(len(lines), 'row')} {heading}:")
    for line in lines[:MAX_ROWS_LISTED]:
        say(f"    {line}")
    if len(lines) > MAX_ROWS_LISTED:
        say(f"    and {len(lines) - MAX_ROWS_LISTED:,} more, which --json lists")
