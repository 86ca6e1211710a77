"""Templates, and the ways in which they write times, sizes and matches. Everything that they print is escaped."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shotscribe.cli.terminal import count
from shotscribe.web import marking, urls

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Pages:
    """Which of `total` things are shown. A number past either end gives the nearest page."""

    total: int
    size: int
    wanted: int

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)

    @property
    def number(self) -> int:
        return min(max(self.wanted, 1), self.last)

    @property
    def span(self) -> slice:
        return slice(self.first_of(self.number), min(self.first_of(self.number + 1), self.total))

    def first_of(self, number: int) -> int:
        return (number - 1) * self.size

    def nearby(self) -> list[int]:
        numbers = {1, self.number - 1, self.number, self.number + 1, self.last}
        return sorted(number for number in numbers if 1 <= number <= self.last)


def render(request: Request, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    page = _templates.get_template(template).render(settings=request.app.state.site.settings, **context)
    return HTMLResponse(page.encode(errors="replace"), status)


def clock(seconds: float) -> str:
    """Such as 1:02, or 1:01:02 from an hour on."""
    minutes, whole = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole:02}" if hours else f"{minutes}:{whole:02}"


def lasting(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 9.95 else f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def sentence(message: str) -> str:
    """Messages are written to follow "error: ". A path or a key at the start keeps its spelling."""
    return message[0].upper() + message[1:] if message.partition(" ")[0].isalpha() else message


def place(uri: str) -> str:
    """A store's address as people type it."""
    return unquote(uri.removeprefix("file://")) if uri.startswith("file://") else uri


_templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(link=urls.link, marking=marking)
_templates.filters.update(asset=urls.asset, thumbnail=urls.thumbnail, place=place)
_templates.filters.update(clock=clock, lasting=lasting, counted=count, sentence=sentence)
