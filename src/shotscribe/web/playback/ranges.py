"""An object in a store as an HTTP response, whole or by range (RFC 9110, section 14)."""

import re
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from archive.stores.base import Entry, Store


def ranged_response(request: Request, store: Store, entry: Entry, media_type: str) -> Response:
    headers = {"Accept-Ranges": "bytes", "ETag": f'"{entry.version}"', "Cache-Control": "private, no-cache"}
    wanted = _wanted(request.headers, headers["ETag"], entry.size)
    start, end = wanted or (0, entry.size)
    if wanted and start >= end:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{entry.size}"})
    if wanted:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{entry.size}"
    headers["Content-Length"] = str(end - start)
    chunks = iter(()) if request.method == "HEAD" else store.stream(entry.key, start, end, version=entry.version)
    return StreamingResponse(chunks, 206 if wanted else 200, headers, media_type)


def _wanted(headers: Mapping[str, str], etag: str, size: int) -> tuple[int, int] | None:
    """None for the whole, which is also the answer to several ranges, a malformed one, or one of another version."""
    asked = re.fullmatch(r"bytes=(?:([0-9]{1,30})-([0-9]{0,30})|-([0-9]{1,30}))", headers.get("range", ""))
    if not asked or headers.get("if-range", etag) != etag:
        return None
    first, last, suffix = asked.groups()
    if suffix:
        return max(size - int(suffix), 0), size
    return int(first), min(int(last) + 1, size) if last else size
