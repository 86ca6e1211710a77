"""Takes the slides of hidden videos out of a deck, and puts them back when the deck is saved."""

from dataclasses import dataclass

from archive import layout
from archive.access import HiddenVideos
from archive.decks import Deck, Slide


@dataclass(frozen=True)
class VisibleDeck:
    """A stored deck, and the videos that its reader may not see."""

    stored: Deck
    hidden: HiddenVideos

    @property
    def hidden_slides(self) -> dict[int, Slide]:
        """By their places in the stored deck."""
        return {place: slide for place, slide in enumerate(self.stored.slides) if self.hides(slide)}

    @property
    def shown(self) -> Deck:
        """The deck without its hidden slides.

        Its revision depends on which those are. Otherwise a page that was loaded during an embargo, and saved after
        it, would seem to have removed them.
        """
        if not (places := list(self.hidden_slides)):
            return self.stored
        slides = [slide for slide in self.stored.slides if not self.hides(slide)]
        revision = layout.digest(f"{self.stored.revision} {places}")
        return self.stored.model_copy(update={"slides": slides, "revision": revision})

    def stored_revision(self, seen: str) -> str:
        """Return the revision to store for one that the reader has seen. A stale one stays stale."""
        return self.stored.revision if seen == self.shown.revision else f"stale {seen}"

    def restore(self, revised: Deck) -> Deck:
        """Return the deck to store for the reader's revision of it, with the hidden slides in their old places."""
        slides = [slide for slide in revised.slides if not self.hides(slide)]
        for place, slide in self.hidden_slides.items():
            slides.insert(place, slide)
        return revised.model_copy(update={"slides": slides, "revision": self.stored_revision(revised.revision)})

    def hides(self, slide: Slide) -> bool:
        return slide.key is not None and self.hidden.hides(slide.key)
