"""`shotscribe search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from archive.errors import InvalidInput
from shotscribe.api import ArchiveReader
from shotscribe.cli import flags
from shotscribe.cli.index import OpenSearchUrl, open_for_search
from shotscribe.cli.terminal import clock, note, print_json, say
from shotscribe.settings import load_settings

if TYPE_CHECKING:
    from archive.search import Hit, Match

Limit = Annotated[int, typer.Option(min=0, metavar="N", help="List at most this many.")]
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="Skip this many.")]
FIELD_HELP = "Search only caption, speech, screen_text, concepts, labels, edits or picture. Repeat it, or use commas."


def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help='Any text. A "quoted phrase" must be there.')
    ] = None,
    limit: Limit = 20,
    offset: Offset = 0,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Only the videos whose keys start with this.")] = "",
    field: Annotated[list[str] | None, typer.Option(metavar="NAME", help=FIELD_HELP)] = None,
    subject: Annotated[bool, typer.Option("--subject", help="As the subject, not in the background.")] = False,
    like: Annotated[str | None, typer.Option(metavar="ID", help="Shots that look like this one.")] = None,
    opensearch: OpenSearchUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Find shots by what is seen, said or written in them."""
    from archive.search.query import check_fields

    if words is None and like is None:
        raise typer.BadParameter("say what to look for, or give --like", param_hint="QUERY")
    try:
        fields = tuple(" ".join(field or ()).lower().replace(",", " ").replace("-", "_").split())
        check_fields(fields)
    except InvalidInput as error:
        raise typer.BadParameter(str(error), param_hint="--field") from error
    source = open_for_search(load_settings(videos=videos, annotations=annotations, opensearch_url=opensearch))
    text, reader = " ".join(words or ()), ArchiveReader(source)
    hits = reader.search(
        text, limit=limit, offset=offset, prefix=prefix, fields=fields, subject=subject, like=like, refresh=False
    )
    if json:
        print_json({"hits": [hit.model_dump() for hit in hits]})
        return
    for hit in hits:
        say(format_hit(hit))
        say(f"    {_format_matches(hit)}  (id {hit.id})")
    if not hits:
        note("No shot matches.")


def format_hit(hit: "Hit") -> str:
    """Return a hit's score, key, times and caption on one line."""
    return f"{hit.score:.2f}  {hit.key}  {clock(hit.start_s)}–{clock(hit.end_s)}  {hit.caption}".rstrip()


def _format_matches(hit: "Hit") -> str:
    by_field: dict[str, list[str]] = {}
    for match in hit.matches:
        by_field.setdefault(match.field.replace("_", " "), []).append(_bracket_spans(match))
    return "; ".join(f"{name}: {', '.join(texts)}" for name, texts in by_field.items())


def _bracket_spans(match: "Match") -> str:
    text = match.text
    for start, end in reversed(match.spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return " ".join(text.split())
