"""Builds URLs. A key always goes in the query string, where no browser or proxy normalises its slashes and dots."""

from pathlib import PurePosixPath
from urllib.parse import quote, urlencode


def link(path: str, **query: object) -> str:
    """Add a query string to a path, leaving out values that are None, empty or False. A zero is kept."""
    given = {name: value for name, value in query.items() if value is not None and value is not False and value != ""}
    return f"{path}?{urlencode(given, doseq=True, quote_via=quote, safe='/')}".removesuffix("?") if given else path


def asset(path: str) -> str:
    return f"/{quote(path)}"


def thumbnail(path: str) -> str:
    return link(asset(path), small=1)


def attachment(name: str) -> dict[str, str]:
    """Return the Content-Disposition header that names a download (RFC 6266)."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def stem(key: str) -> str:
    return PurePosixPath(key).stem
