"""An archive's own records, with a real worker on a real S3 server."""

import os
from contextlib import closing
from pathlib import Path

from archive import layout
from archive.annotated import read_video
from archive.decks import Deck, Slide, read_deck, save_deck
from tests.clips import clip
from tests.renames import files_holding, rename
from tests.servers import wait_for
from tests.shotscribe.conftest import shotscribe  # noqa: F401
from tests.sidecars import edit
from tests.sites import Site

CATALOGUE = """\
Key,Title,Rights,Date
harbour.mp4,The harbour,cleared,1987-05
trial.mp4,The trial,cleared,1991
witness.mp4,The xylophonist,cleared,1983-02-01
parade.mp4,The parade,unknown,1975
"""


def test_import_filter_rename_embargo_and_erase(s3_root, tmp_path, shotscribe):  # noqa: F811
    def run(*arguments):
        ran = shotscribe(site, *arguments, "--json")
        assert ran.status == 0, ran.err
        return ran.json

    def found(*arguments):
        return sorted(hit["key"] for hit in run("search", *arguments)["hits"])

    with closing(Site(s3_root, tmp_path)) as site:
        archive = site.archive
        for frames, name in enumerate(["harbour", "trial", "witness", "parade"], start=10):
            site.put(f"{name}.mp4", clip(frames))
        site.start()
        site.settle()

        (tmp_path / "catalogue.csv").write_text(CATALOGUE)
        run("catalogue", "import", "catalogue.csv")
        assert found("--where", "rights=cleared") == ["harbour.mp4", "trial.mp4", "witness.mp4"]
        assert found("--where", "date<=1987") == ["harbour.mp4", "parade.mp4", "witness.mp4"]
        assert found("xylophonist") == ["witness.mp4"]

        edit(archive, "harbour.mp4", 0, caption="A trawler unloads.")
        edit(archive, "witness.mp4", 0, note="A xylophonist, who asked to be forgotten")
        slides = [Slide(key=key, end_s=0.2) for key in ("harbour.mp4", "witness.mp4")]
        deck = save_deck(archive, Deck(slides=slides))
        rename(site, "harbour.mp4", "1987/port.mp4")
        wait_for(lambda: site.events("done", "1987/port.mp4"), "the rename to be noticed")
        assert run("prune", "--edits")["edit_files"] == 0
        assert found("trawler", "--where", "title=The harbour") == ["1987/port.mp4"]
        assert read_video(archive, "1987/port.mp4").shots[0].corrected

        run("embargo", "trial.mp4")
        assert run("erase", "witness.mp4", "--yes")["old_versions"] == {}
        for name in ("trial", "witness"):
            site.put(f"copies/{name}.mp4", archive.videos.read(f"{name}.mp4").data)
        wait_for(lambda: site.events("done", "copies/trial.mp4") and site.events("erased", "copies/witness.mp4"))

        assert found("--where", "rights=cleared") == ["1987/port.mp4"]
        assert found("trial", "--include-embargoed") == ["copies/trial.mp4", "trial.mp4"]
        assert [slide.key for slide in read_deck(archive, deck.id).slides] == ["1987/port.mp4"]
        assert not any(b"xylophonist" in archive.annotations.read(path).data for path in site.stored())
        assert not site.stored(layout.assets("witness.mp4"))
        assert not files_holding(Path(os.environ["SHOTSCRIBE_CACHE"]), "xylophonist")
        assert archive.videos.read("witness.mp4").data == clip(12)
        assert run("status") == {"done": 4, "running": 0, "waiting": 0, "failed": []}
        assert sum(bool(event["stages"]) for event in site.events("done")) == 4  # each video once
