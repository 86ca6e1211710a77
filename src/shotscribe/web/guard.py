"""The guard through which routes reach videos. To all but an admin, an embargoed video is one that doesn't exist."""

from dataclasses import replace
from typing import Annotated

from fastapi import Depends, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from starlette.types import Message, Receive, Scope, Send

from archive.access import HiddenVideos, Role
from archive.annotated import AnnotatedVideo
from archive.catalogue import Catalogue
from archive.documents import check_length
from archive.errors import UnusableObject
from archive.search import FieldValues, Hit, IndexCounts, Query, ReviewHit
from shotscribe.web.library_snapshot import LibrarySnapshot
from shotscribe.web.playback.original import SourceVideo, Unplayable, find_source_video
from shotscribe.web.state import Server, ServerState
from shotscribe.web.users import User, current_user
from shotscribe.web.video_cache import VideoWithEditsError


class Guard:
    """One user's view of the archive. While the embargoes can't be read, it shows videos to admins alone."""

    def __init__(self, server: ServerState, user: User) -> None:
        self.server, self.user = server, user

    @property
    def hidden(self) -> HiddenVideos:
        return HiddenVideos() if self.user.role == Role.ADMIN else self.server.hidden.get()

    def hides(self, key: str) -> bool:
        return self.hidden.hides(key)

    def open(self, key: str) -> VideoWithEditsError:
        """Load a video, or answer 404."""
        check_length(key, "A key")
        opened = None if self.hides(key) else self.server.load(key)
        if opened is None or self.hidden.hides_source(opened.recorded_source):
            raise HTTPException(404, f"There is no annotated video called {key}.")
        return opened

    def video(self, key: str) -> AnnotatedVideo:
        """Load a video with its edits, or answer 404. Raises `UnusableObject` if the edits can't be read."""
        opened = self.open(key)
        if opened.edits_error:
            raise UnusableObject(opened.edits_error)
        return opened.video

    def catalogued_video(self, key: str) -> AnnotatedVideo:
        """Load a video as `video` does, and add its catalogue record."""
        video = self.video(key)
        return replace(video, catalogue=Catalogue(self.server.archive.annotations).read(video.key))

    def original(self, key: str) -> SourceVideo:
        """Find a video's own file. Raises `Unplayable` if it is missing or outside the videos root."""
        original = find_source_video(self.server.archive, self.open(key).video.sidecar)
        if original.has_changed and self.hidden.keys:  # it may be a hidden video now
            raise Unplayable("The file has been replaced, and will play once it is annotated again.")
        return original

    def search(self, query: Query, limit: int, offset: int, image: bytes | None = None) -> list[Hit]:
        """Return a page of hits from the index as it stands. The server refreshes the index in the background."""
        if image is not None:
            from shotscribe.searching.stills import read_still

            query = replace(query, image=read_still(image))
        return self.server.index.search(replace(query, limit=limit, offset=offset, excluded=self.hidden.keys))

    def encode_still(self, image: bytes) -> str:
        from shotscribe.searching.stills import read_still

        return self.server.index.encode_still(read_still(image))

    def field_values(self, query: Query, limit: int) -> list[FieldValues]:
        return self.server.index.field_values(replace(query, excluded=self.hidden.keys), limit)

    def shot(self, shot_id: str) -> Hit:
        return self.server.index.shot(shot_id, self.hidden.keys)

    def most_uncertain(
        self, prefix: str, limit: int, offset: int, *, folder: str = "", after: str = ""
    ) -> list[ReviewHit]:
        return self.server.index.most_uncertain(prefix, limit, offset, self.hidden.keys, folder=folder, after=after)

    def counts(self) -> IndexCounts:
        return self.server.index.counts(excluded=self.hidden.keys)

    def library(self, wait_s: float = 0) -> LibrarySnapshot | None:
        """Return the latest list of videos, waiting up to `wait_s` for the first."""
        library = self.server.library.wait(wait_s)
        return library.without(self.hidden) if library else None

    def while_visible(self, key: str, response: Response) -> Response:
        """Make a download break off if its video becomes hidden, since a player can read one response for hours."""
        return _InterruptibleResponse(self, key, response)


class _InterruptibleResponse(Response):
    def __init__(self, guard: Guard, key: str, response: Response) -> None:
        super().__init__()
        self._guard, self._key, self._response = guard, key, response

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_if_visible(message: Message) -> None:
            if message.get("more_body") and await run_in_threadpool(self._guard.hides, self._key):
                raise _Embargoed
            await send(message)

        try:
            await self._response(scope, receive, send_if_visible)
        except* _Embargoed:
            pass  # the server closes the connection, as the response is unfinished


class _Embargoed(Exception):
    """Ends a download."""


async def get_guard(server: Server, user: Annotated[User, Depends(current_user)]) -> Guard:
    return Guard(server, user)


Guarded = Annotated[Guard, Depends(get_guard)]
