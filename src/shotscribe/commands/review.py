"""The captions that most need a person's eye."""

from shotscribe import flags
from shotscribe.commands.index import OpenSearchUrl, current_index
from shotscribe.commands.search import Limit, Offset, heading
from shotscribe.terminal import note, print_json, say
from worker.settings import load_settings


def review(
    prefix: flags.Prefix = "",
    limit: Limit = 20,
    offset: Offset = 0,
    opensearch: OpenSearchUrl = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """List the captions that are most likely to be wrong."""
    index = current_index(load_settings(videos=videos, annotations=annotations, opensearch_url=opensearch))
    hits = index.doubtful(prefix, limit, offset)
    if json:
        print_json({"hits": [hit.model_dump() for hit in hits]})
        return
    for hit in hits:
        say(heading(hit))
        if hit.reasons:
            say(f"    {'; '.join(hit.reasons)}")
    if not hits:
        note("There is no caption to review.")
