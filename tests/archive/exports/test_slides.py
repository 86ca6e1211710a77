"""Read back as plain ZIP and XML, without the library that wrote it."""

import io
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from archive.decks import Deck, Slide
from archive.exports import deck_as_pptx, slides
from archive.exports.text_layout import fit_text
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import add_video


def unpack(archive, *planned, clip=None):
    package = ZipFile(io.BytesIO(deck_as_pptx(archive, Deck(title="A\x00 lesson", slides=planned), clip)))
    parts = {name: ElementTree.fromstring(package.read(name)) for name in package.namelist() if name.endswith(".xml")}
    return package, [part for name, part in parts.items() if name.startswith("ppt/slides/")]


def paragraphs(page):
    return ["".join(paragraph.itertext()) for paragraph in page.findall(".//{*}p")]


def test_slides_hold_their_text_as_text_and_their_posters_in_shape(archive):
    add_video(archive, "tall.mp4", ["A tower."], width=360, height=640)
    archive.videos.write(KEY, bytes(4096))
    planned = [
        Slide(heading="Ti\x01tle\ufffe"),
        Slide(key=KEY, start_s=2, end_s=5, heading="<Bus>", text=f"{TEXT}\x0bשלום"),
        Slide(key="tall.mp4", end_s=2),
        Slide(key="gone.mp4", end_s=61, text="Still here"),
    ]
    _, (title, bus, tall, gone) = unpack(archive, *planned)
    assert paragraphs(title) == ["Title"]
    assert paragraphs(bus) == ["<Bus>", f"0:00:02 to 0:00:05 in {' '.join(KEY.split())}", TEXT, "שלום"]
    assert bus.find(".//{*}pic//{*}cNvPr").get("descr") == TEXT
    assert len(bus.findall(".//{*}pPr[@rtl='1']")) == 1
    size = tall.find(".//{*}pic//{*}xfrm/{*}ext")
    assert int(size.get("cx")) / int(size.get("cy")) == pytest.approx(9 / 16, abs=0.01)
    assert paragraphs(tall) == ["0:00:00 to 0:00:02 (no longer in the archive) in tall.mp4"]
    assert paragraphs(gone) == ["0:00:00 to 0:01:01 (no longer in the archive) in gone.mp4", "Still here"]


def test_clips_are_embedded_up_to_a_limit_and_posters_stand_in_for_the_rest(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(slides, "MAX_CLIP_BYTES", 15)
    (clip := tmp_path / "clip.mp4").write_bytes(b"0123456789")
    package, pages = unpack(archive, *[Slide(key=KEY, end_s=2)] * 2, clip=lambda _: clip)
    assert [(len(page.findall(".//{*}pic")), len(page.findall(".//{*}videoFile"))) for page in pages] == [
        (1, 1),
        (1, 0),
    ]
    assert [package.read(name) for name in package.namelist() if name.endswith(".mp4")] == [b"0123456789"]


@pytest.mark.parametrize("text", ["word " * 400, "東" * 2000, "W" * 2000, "a\n" * 100])
def test_long_text_runs_on_to_further_slides_and_none_is_lost(archive, text):
    _, pages = unpack(archive, Slide(key="bare.mp4", end_s=2, text=text))
    shown = [line for page in pages for line in paragraphs(page) if "bare.mp4" not in line]
    assert len(pages) > 1
    assert "".join("".join(shown).split()) == "".join(text.split())


def test_type_shrinks_only_as_far_as_it_must_and_the_longest_heading_fits():
    sizes = [fit_text("word " * count, 286, 392, slides.TEXT_PT)[0] for count in (5, 80, 400)]
    assert 24 == sizes[0] > sizes[1] > sizes[2] == 14
    assert fit_text("東" * 200, slides.HEADING.width, slides.HEADING.height, slides.HEADING_PT)[2] == ""
