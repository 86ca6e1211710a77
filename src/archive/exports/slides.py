"""A deck as a PowerPoint file."""

import io
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from archive.annotated import AnnotatedVideo
from archive.decks import MAX_HEADING_CHARACTERS, Deck, Slide
from archive.documents import sanitize_line, sanitize_text
from archive.exports.base import machine_credit
from archive.exports.pictures import as_jpeg, read_picture
from archive.exports.text_layout import fit_text
from archive.footage import Footage, ReadVideo, find_footage
from archive.library import Archive
from archive.sidecar import Keyframe

MAX_CLIP_BYTES = 512 << 20  # for a whole deck, which is built in memory
EMU_PER_PT = 12_700
TITLE_ONLY = 5  # among the layouts of python-pptx's template


class Area(NamedTuple):
    """A rectangle on a slide, in points."""

    left: float
    top: float
    width: float
    height: float

    def emu(self) -> list[int]:
        """Return the rectangle in English Metric Units, as PowerPoint stores it."""
        return [round(points * EMU_PER_PT) for points in self]

    def fit_aspect(self, width: int, height: int) -> "Area":
        """Return the largest centred part of this area that has the shape of `width` by `height`."""
        scale = min(self.width / width, self.height / height)
        spare_x, spare_y = self.width - scale * width, self.height - scale * height
        return Area(self.left + spare_x / 2, self.top + spare_y / 2, scale * width, scale * height)


PAGE = Area(0, 0, 960, 540)
HEADING, CENTRED_HEADING = Area(40, 20, 880, 72), Area(40, 170, 880, 200)
BODY, PICTURE, BESIDE_PICTURE = Area(40, 104, 880, 392), Area(40, 104, 570, 392), Area(634, 104, 286, 392)
CREDIT = Area(40, 504, 880, 24)
HEADING_PT, TEXT_PT, CREDIT_PT = range(36, 9, -2), range(24, 13, -2), range(11, 8, -1)

Clip = Callable[[Slide], Path | None]


def deck_as_pptx(archive: Archive, deck: Deck, clip: Clip | None = None, read: ReadVideo | None = None) -> bytes:
    """Return a deck as PPTX. `clip` gives a slide's H.264 MP4 to embed, or None to show only its poster."""
    builder = _PresentationBuilder(archive, deck.title, clip)
    for footage in find_footage(archive, deck, read):
        builder.add(footage)
    builder.presentation.save(file := io.BytesIO())
    return file.getvalue()


class _PresentationBuilder:
    def __init__(self, archive: Archive, title: str, clip: Clip | None) -> None:
        self.presentation = _blank_presentation(title)
        self._archive, self._clip, self._clip_bytes = archive, clip, 0

    def add(self, footage: Footage) -> None:
        """Add a slide. Text that doesn't fit at the smallest size continues on further pages."""
        slide = footage.slide
        heading, text = sanitize_line(slide.heading), sanitize_text(slide.text)
        page = self._page(heading, HEADING if text or slide.key else CENTRED_HEADING)
        shown = self._add_footage(page, footage, slide.key, PICTURE if text else BODY) if slide.key else False
        if text:
            text = _add_text(page, text, BESIDE_PICTURE if shown else BODY, TEXT_PT, centred=shown)
        while text:
            text = _add_text(self._page(heading, HEADING), text, BODY, TEXT_PT)

    def _page(self, heading: str, area: Area) -> Any:
        page = self.presentation.slides.add_slide(self.presentation.slide_layouts[TITLE_ONLY])
        title = page.shapes.title
        if heading:
            title.left, title.top, title.width, title.height = area.emu()
            _fill_text_frame(title.text_frame, heading, area, HEADING_PT)
        else:
            title.element.getparent().remove(title.element)
        return page

    def _add_footage(self, page: Any, footage: Footage, key: str, area: Area) -> bool:
        """Add the slide's clip or poster and its credit line. Return whether a picture was added."""
        slide, video = footage.slide, footage.video
        keyframe = _poster(video, slide) if video else None
        picture = read_picture(self._archive, keyframe) if keyframe else None
        times = " to ".join(str(timedelta(seconds=round(time_s))) for time_s in (slide.start_s, slide.end_s))
        credit = f"{times}{_source_warning(footage, picture is not None)} in {sanitize_line(key)}"
        _add_text(page, credit, CREDIT, CREDIT_PT)
        if not (video and keyframe and picture):
            return False
        place, poster = area.fit_aspect(*picture.size).emu(), io.BytesIO(as_jpeg(picture))
        if movie := self._movie(slide):
            shape = page.shapes.add_movie(str(movie), *place, poster_frame_image=poster, mime_type="video/mp4")
        else:
            shape = page.shapes.add_picture(poster, *place)
        view, alternative_text = video.shot_at(keyframe.time_s), shape.element.xpath(".//p:cNvPr")[0]
        alternative_text.set("descr", sanitize_line(view.caption))
        if models := video.machine_text(view).get("caption"):
            alternative_text.set("title", machine_credit(models))
        return True

    def _movie(self, slide: Slide) -> Path | None:
        path = self._clip(slide) if self._clip and self._clip_bytes < MAX_CLIP_BYTES else None
        self._clip_bytes += path.stat().st_size if path else 0
        return path if self._clip_bytes <= MAX_CLIP_BYTES else None


def _source_warning(footage: Footage, has_picture: bool) -> str:
    if footage.state == "gone":
        return " (no longer in the archive)"
    if footage.state == "changed":
        return " (the video has changed since this shot was chosen)"
    return "" if has_picture else " (its picture is missing)"


def _blank_presentation(title: str) -> Any:
    from pptx import Presentation

    presentation: Any = Presentation()
    _, _, width, height = PAGE.emu()
    stretch = width / presentation.slide_width  # the template is 4:3, and as high
    for template in (*presentation.slide_layouts, presentation.slide_master):
        for shape in template.shapes:
            if shape.element.xpath("p:spPr/a:xfrm"):  # the others take their place from the master
                shape.left, shape.width = round(shape.left * stretch), round(shape.width * stretch)
    presentation.slide_width, presentation.slide_height = width, height
    presentation.element.sldSz.attrib.pop("type", None)
    about = presentation.core_properties
    about.title, about.comments, about.last_modified_by = (
        sanitize_line(title)[:MAX_HEADING_CHARACTERS],
        "",
        "shotscribe",
    )
    about.created = about.modified = datetime.now(UTC)
    return presentation


def _poster(video: AnnotatedVideo, slide: Slide) -> Keyframe:
    """The poster of the shot in the middle of the slide, or a nearer keyframe if the slide leaves that out."""
    middle_s = (slide.start_s + slide.end_s) / 2
    view = video.shot_at(middle_s)
    if slide.start_s <= view.poster.time_s < slide.end_s:
        return view.poster
    return min(view.shot.keyframes, key=lambda keyframe: abs(keyframe.time_s - middle_s))


def _add_text(page: Any, text: str, area: Area, sizes_pt: range, *, centred: bool = False) -> str:
    from pptx.enum.text import MSO_ANCHOR

    frame = page.shapes.add_textbox(*area.emu()).text_frame
    frame.vertical_anchor = MSO_ANCHOR.MIDDLE if centred else MSO_ANCHOR.TOP
    return _fill_text_frame(frame, text, area, sizes_pt)


def _fill_text_frame(frame: Any, text: str, area: Area, sizes_pt: range) -> str:
    """Put text into a frame at the largest size that fits, and return what didn't fit."""
    from pptx.enum.text import MSO_AUTO_SIZE, PP_ALIGN

    size_pt, frame.text, rest = fit_text(text, area.width, area.height, sizes_pt)
    frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
    frame.margin_left = frame.margin_top = frame.margin_right = frame.margin_bottom = 0
    for paragraph in frame.paragraphs:
        element = paragraph._p
        for run in paragraph.runs:
            run.font.size = size_pt * EMU_PER_PT
        element.get_or_add_endParaRPr().sz = size_pt * 100  # which sets the height of an empty line
        if _is_right_to_left(paragraph.text):
            paragraph.alignment = PP_ALIGN.RIGHT
            element.get_or_add_pPr().set("rtl", "1")
    return rest


def _is_right_to_left(text: str) -> bool:
    directions = map(unicodedata.bidirectional, text)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"
