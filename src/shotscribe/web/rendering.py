"""Renders the Jinja templates, with escaping on, and defines their filters."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from archive.stores.names import name_to_key
from shotscribe.web import highlighting, urls

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Pagination:
    """One page of a list of `total` items. A requested page past either end gives the nearest page."""

    total: int
    size: int
    requested: int

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)

    @property
    def number(self) -> int:
        return min(max(self.requested, 1), self.last)

    @property
    def span(self) -> slice:
        return slice(self.first_of(self.number), min(self.first_of(self.number + 1), self.total))

    def first_of(self, number: int) -> int:
        """Return the index of a page's first item."""
        return (number - 1) * self.size

    def nearby(self) -> list[int]:
        """Return the page numbers to link to: the first, the last, this one and its neighbours."""
        numbers = {1, self.number - 1, self.number, self.number + 1, self.last}
        return sorted(number for number in numbers if 1 <= number <= self.last)


def render(request: Request, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    server, user = request.app.state.server, getattr(request.state, "user", None)  # a public page has no user
    context |= {"settings": server.settings, "user": user, "offers_sign_in": server.authenticator.offers_sign_in}
    page = _templates.get_template(template).render(context)
    return HTMLResponse(page.encode(errors="replace"), status)


def format_time(seconds: float) -> str:
    """Format seconds as 1:02, or as 1:01:02 from an hour on."""
    minutes, whole = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole:02}" if hours else f"{minutes}:{whole:02}"


def format_duration(seconds: float) -> str:
    """Format seconds as 4.2 s, 35 s, 12 min or 2 h 5 min."""
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_sentence(message: str) -> str:
    """Capitalise an error message, unless it starts with a path or a key."""
    return message[0].upper() + message[1:] if message.partition(" ")[0].isalpha() else message


def display_uri(uri: str) -> str:
    """Return a store's URI as people type it: a path for a folder, or the s3:// address."""
    if not uri.startswith("file://"):
        return uri
    return name_to_key(unquote(uri.removeprefix("file://"), errors="surrogateescape"))


_templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(link=urls.link, highlighting=highlighting)
_templates.filters.update(asset=urls.asset, thumbnail=urls.thumbnail, display_uri=display_uri)
_templates.filters.update(
    format_time=format_time, format_duration=format_duration, pluralise=pluralise, as_sentence=as_sentence
)
