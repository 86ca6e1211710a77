"""An object in a store as an HTTP response, whole or by range (RFC 9110, section 14)."""

import re

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from archive.stores.base import Entry, Store


def ranged_response(request: Request, store: Store, entry: Entry, media_type: str) -> Response:
    """Answer a GET or HEAD request with the object, or with the range that it asks for."""
    headers = {"Accept-Ranges": "bytes", "ETag": f'"{entry.version}"'}
    is_same_version = request.headers.get("if-range", headers["ETag"]) == headers["ETag"]
    requested = requested_range(request.headers.get("range", ""), entry.size) if is_same_version else None
    start, end = requested or (0, entry.size)
    if requested and start >= end:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{entry.size}"})
    if requested:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{entry.size}"
    headers["Content-Length"] = str(end - start)
    chunks = iter(()) if request.method == "HEAD" else store.stream(entry.key, start, end, version=entry.version)
    return StreamingResponse(chunks, 206 if requested else 200, headers, media_type)


def requested_range(header: str, size: int) -> tuple[int, int] | None:
    """Parse a Range header into a start and an exclusive end. None means all, as for several ranges or a bad one."""
    match = re.fullmatch(r"bytes=(?:([0-9]{1,30})-([0-9]{0,30})|-([0-9]{1,30}))", header)
    if not match:
        return None
    first, last, suffix = match.groups()
    if suffix:
        return max(size - int(suffix), 0), size
    return int(first), min(int(last) + 1, size) if last else size
