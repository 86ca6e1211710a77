"""`shotscribe review`."""

from archive.access import hidden_videos
from shotscribe.cli import flags
from shotscribe.cli.index import open_for_search
from shotscribe.cli.search import Limit, Offset, format_hit
from shotscribe.cli.terminal import note, print_json, say
from shotscribe.settings import load_settings


def review(
    prefix: flags.Prefix = "",
    limit: Limit = 20,
    offset: Offset = 0,
    include_embargoed: flags.IncludeEmbargoed = False,
    index_url: flags.IndexUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """List the captions that are most likely to be wrong."""
    source = open_for_search(load_settings(videos=videos, annotations=annotations, index_url=index_url))
    hidden = hidden_videos(source.archive, include_embargoed)
    hits = source.index.most_uncertain(prefix, limit, offset, excluded=hidden.keys)
    if json:
        print_json({"hits": [hit.model_dump() for hit in hits]})
        return
    for hit in hits:
        say(format_hit(hit))
        if hit.reasons:
            say(f"    {'; '.join(hit.reasons)}")
    if not hits:
        note("There is no caption to review.")
