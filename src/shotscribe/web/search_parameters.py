"""A search as its URL states it. The search page and the API take the same parameters."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import Depends
from fastapi import Query as Parameter

from archive.search import FIELDS, Query
from shotscribe.web import urls

Prefix = Annotated[str, Parameter(description="Only the videos whose keys start with this.")]
Folder = Annotated[str, Parameter(description="Only the videos in a folder of this name or path, in any case.")]


@dataclass
class SearchParameters:
    q: Annotated[str, Parameter(description="Any text. Quotes ask for a phrase.")] = ""
    prefix: Prefix = ""
    folder: Folder = ""
    field: Annotated[tuple[str, ...], Parameter(description=f"Any of {', '.join(FIELDS)}. May be repeated.")] = ()
    subject: Annotated[bool, Parameter(description="Favour shots where it is the subject.")] = False
    like: Annotated[str, Parameter(description="A shot's id: find others like it.")] = ""
    where: Annotated[tuple[str, ...], Parameter(description="Such as motion=pan or date>=1980. May be repeated.")] = ()
    browse: Annotated[bool, Parameter(description="With nothing to look for, list every shot.")] = False
    still: Annotated[str, Parameter(description="A picture to find, from /api/search/still.")] = ""

    def __post_init__(self) -> None:
        """Drop what a form sends for a control that was left empty, and any repeat."""
        self.field, self.where = (tuple(dict.fromkeys(filter(str.strip, each))) for each in (self.field, self.where))
        self.folder = self.folder.strip()

    def query(self) -> Query:
        """Raises `InvalidInput` for an unknown field or a malformed filter."""
        return Query(
            text=self.q,
            prefix=self.prefix,
            folder=self.folder,
            fields=self.field,
            subject=self.subject,
            like=self.like or None,
            where=self.where,
            browse=self.browse,
            still=self.still,
        )

    def link(self, **changes: object) -> str:
        """Return the address of the search page for this search, with some parameters changed."""
        return urls.link("/", **asdict(self) | changes)


Search = Annotated[SearchParameters, Depends()]
