"""Videos with people's work on them, and ways to rename them and to let a worker notice."""

import json
import os

from archive import layout
from archive.access import Embargoes
from archive.annotated import read_video
from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.decks import Deck, Slide, read_deck, save_deck
from archive.errors import StoreError
from archive.identity.paths import UNIDENTIFIED
from archive.status import StatusScanner
from tests.clips import clip
from tests.inline import runner_on, settings_of
from tests.sidecars import edit

WRITES = ("write", "compare_and_swap", "add", "delete")


def twin(letter):
    """One of several clips that differ in a single byte, with the same start, end, size and shots."""
    padding = b"\0\0\x80\x08free" + bytes(1 << 15)
    return clip() + padding + b"\0\0\0\x09free" + letter.encode() + padding


def work(site, *first):
    """Do as a worker would, beginning with some keys. Returns the stages that were run on each video."""
    runner = runner_on(site)
    due = [video.key for video in StatusScanner(site.archive).scan() if video.is_due]
    return {key: runner.process_if_due(key).stages_run for key in dict.fromkeys([*first, *sorted(due)])}


def add_worked_on(site, key, data, name):
    """Annotate a video, and give it a caption, a catalogue record and a deck that all say `name`."""
    site.put(key, data)
    work(site)
    add_work(site, key, name)


def add_work(site, key, name):
    edit(site.archive, key, 0, caption=name)
    Catalogue(site.archive.annotations).change(
        shard_path(key), lambda shard: shard.records.update({key: {"title": [name]}})
    )
    slide = Slide(key=key, end_s=0.2, heading=name, source_version=site.valid_sidecar(key).source.version)
    save_deck(site.archive, Deck(id=name, slides=[slide, Slide(text="The end")]))


def work_on(site, key):
    """The video's caption and title, and the ids of the decks whose slides of it are up to date."""
    video = read_video(site.archive, key)
    decks = [
        entry.key.rpartition("/")[2].removesuffix(".json") for entry in site.archive.annotations.list("edits/decks/")
    ]
    slides = {deck: read_deck(site.archive, deck).slides[0] for deck in sorted(decks)}
    shown = [deck for deck, slide in slides.items() if slide.key == key and not slide.is_outdated(video.sidecar)]
    assert not video.shots[0].set_aside
    return video.shots[0].caption, *video.catalogue.get("title", [""]), *shown


def rename(site, key, new_key):
    videos = site.archive.videos
    if path := videos.local_path(key):
        (videos.root / new_key).parent.mkdir(parents=True, exist_ok=True)
        path.rename(videos.root / new_key)
    else:
        site.put(new_key, videos.read(key).data)
        videos.delete(key)


def swap(site, first, second):
    for key, new_key in ((first, "aside"), (second, first), ("aside", second)):
        rename(site, key, new_key)


def touch(site, key):
    path = site.archive.videos.local_path(key)
    os.utime(path, (0, path.stat().st_mtime + 60))


def is_hidden(site, key):
    return Embargoes(site.archive).hidden().hides(key)


def as_first_release(site):
    """Take out of the archive all that the first release didn't know of identities."""
    store = site.archive.annotations
    for path in site.stored(layout.SIDECARS) | site.stored(layout.JOBS):
        document = json.loads(store.read(path).data)
        for name in ("identity", "earlier_versions", "earlier_keys", "identified_version", "erased"):
            document.get("source", document).pop(name, None)
        store.write(path, json.dumps(document).encode())
    for path in site.stored(layout.IDENTITIES) | {UNIDENTIFIED}:
        store.delete(path)


def failing_after(site, writes):
    """The site's archive, whose store goes down for good after so many writes, as if the process had been killed."""
    archive, left = settings_of(site).open_archive(), iter(range(writes))

    def failing(request):
        def write(*args, **kwargs):
            if next(left, None) is None:
                raise StoreError("killed")
            return request(*args, **kwargs)

        return write

    for name in WRITES:
        setattr(archive.annotations, name, failing(getattr(archive.annotations, name)))
    return archive


def expire_leases(site):
    for path in site.stored(layout.JOBS):
        os.utime(site.archive.annotations.root / path, (0, 0))


def files_holding(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
