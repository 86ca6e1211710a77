"""Writes NDJSON for OpenSearch's `_bulk` API, with the search index's own document for each shot."""

import json
from typing import BinaryIO

from archive.exports.base import Export, catalogue_fields


def write(export: Export, file: BinaryIO) -> None:
    from archive.search.documents import documents

    place = {"_index": export.index} if export.index else {}
    for video in export.videos:
        catalogue = {"catalogue": catalogue_fields(video)}
        for view, document in zip(video.shots, documents(video), strict=True):
            source = document.model_dump(mode="json") | catalogue | {"machine_text": video.machine_text(view)}
            for line in ({"index": place | {"_id": document.id}}, source):
                file.write(json.dumps(line).encode() + b"\n")  # in ASCII, where no tool can find another line break
