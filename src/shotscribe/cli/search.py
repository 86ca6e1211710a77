"""`shotscribe search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from archive.catalogue import UnknownField
from shotscribe.api import ArchiveReader
from shotscribe.cli import flags
from shotscribe.cli.index import open_for_search
from shotscribe.cli.terminal import as_wrong_usage, clock, note, print_json, say
from shotscribe.settings import load_settings

if TYPE_CHECKING:
    from archive.search import Hit, Match

Limit = Annotated[int, typer.Option(min=0, metavar="N", help="List at most this many.")]
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="Skip this many.")]
FIELD_HELP = "Search only caption, speech, screen_text, concepts, labels, edits, title, description or picture."
WHERE_HELP = "Only shots with this catalogue field, colour, motion, size or length in seconds, as in 'date>=1980'."
REPEATS = " Repeat it for more."


def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUERY", help='Any text. A "quoted phrase" must be there.')
    ] = None,
    limit: Limit = 20,
    offset: Offset = 0,
    prefix: Annotated[str, typer.Option(metavar="TEXT", help="Only the videos whose keys start with this.")] = "",
    field: Annotated[list[str] | None, typer.Option(metavar="NAME", help=FIELD_HELP + REPEATS)] = None,
    subject: Annotated[bool, typer.Option("--subject", help="As the subject, not in the background.")] = False,
    like: Annotated[str | None, typer.Option(metavar="ID", help="Shots that look like this one.")] = None,
    image: Annotated[str | None, typer.Option(metavar="FILE", help="The shot that this still came from.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="FIELD=VALUE", help=WHERE_HELP + REPEATS)] = None,
    include_embargoed: flags.IncludeEmbargoed = False,
    index_url: flags.IndexUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Find shots by what is seen, said or written in them."""
    from archive.search.filters import parse_filters
    from archive.search.query import check_fields

    if words is None and like is None and image is None and not where:
        raise typer.BadParameter("say what to look for, or give --image, --where or --like", param_hint="QUERY")
    if like is not None and image is not None:
        raise typer.BadParameter("give --like or --image, not both")
    fields, filters = tuple(" ".join(field or ()).lower().replace(",", " ").replace("-", "_").split()), where or []
    with as_wrong_usage("--field"):
        check_fields(fields)
    with as_wrong_usage("--where"):
        parse_filters(filters)
    source = open_for_search(load_settings(videos=videos, annotations=annotations, index_url=index_url))
    with as_wrong_usage("--where", UnknownField):
        hits = ArchiveReader(source, include_embargoed).search(
            " ".join(words or ()),
            limit=limit,
            offset=offset,
            prefix=prefix,
            fields=fields,
            subject=subject,
            like=like,
            image=image,
            where=filters,
            refresh=False,
        )
    if json:
        print_json({"hits": [hit.model_dump() for hit in hits]})
        return
    for hit in hits:
        say(format_hit(hit))
        attributes = ", ".join(filter(None, (hit.colour, hit.motion, hit.size)))
        say("    " + "  ".join(filter(None, (_format_matches(hit), attributes, f"(id {hit.id})"))))
        for copy in hit.copies:
            say(f"    also in {copy.key}  {clock(copy.start_s)}–{clock(copy.end_s)}")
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
