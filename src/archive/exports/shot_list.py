"""A shot list as CSV, made to be opened in a spreadsheet."""

import codecs
import csv
import json
import re
import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from archive.annotated import AnnotatedVideo
from archive.documents import sanitize_text
from archive.exports.base import Export, catalogue_fields
from archive.timecode import FrameClock

MAX_CELL_UNITS = 32_767  # of UTF-16: the most that a cell of Excel holds
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")


def write(export: Export, file: BinaryIO) -> None:
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:  # any video may add a column of the catalogue
        columns: dict[str, str] = {}
        for video in export.videos:
            for row in _rows(video):
                columns |= row
                print(json.dumps(_as_cells(row, export)), file=spool)
        spool.seek(0)
        # Without the byte order mark, Excel assumes a local code page.
        table = csv.DictWriter(codecs.getwriter("utf-8-sig")(file), list(columns))
        table.writeheader()
        table.writerows(map(json.loads, spool))


def _as_cells(row: dict[str, str], export: Export) -> dict[str, str]:
    """Keep each text from running as a formula, and within a cell's length."""
    cells = {name: "'" + text if _FORMULA.match(text) else text for name, text in row.items()}
    for name, text in cells.items():
        if len(units := text.encode("utf-16-le")) > 2 * MAX_CELL_UNITS:
            cells[name] = units[: 2 * MAX_CELL_UNITS - 2].decode("utf-16-le", errors="ignore") + "…"
            export.warn(f"{row['key']}: the {name} of shot {row['shot']} was cut to fit a spreadsheet's cell")
    return cells


def _rows(video: AnnotatedVideo) -> Iterator[dict[str, str]]:
    clock = FrameClock.smpte(video.sidecar.video)
    catalogue = {f"catalogue_{name}": "; ".join(values) for name, values in catalogue_fields(video).items()}
    for view, (start, end) in zip(video.shots, clock.frames(video.sidecar.shots), strict=True):
        texts = {
            "scene": view.scene.title if view.scene else "",
            "caption": view.caption,
            "corrected": "yes" if view.corrected else "no",
            "note": view.note,
            "tags": "; ".join(view.tags),
            "speech": view.speech,
            "screen_text": "\n".join(view.screen_text),
            "concepts": "; ".join(concept.label for concept in view.concepts),
            "set_aside": "\n".join(f"{edit.field}: {'; '.join(edit.values)}" for edit in view.set_aside),
        }
        credits = [f"{name}: {', '.join(models)}" for name, models in video.machine_text(view).items()]
        yield {
            "key": video.key,
            "shot": str(view.number),
            "start_s": f"{view.shot.start_s:.3f}",
            "end_s": f"{view.shot.end_s:.3f}",
            "duration_s": f"{view.shot.end_s - view.shot.start_s:.3f}",
            "timecode_in": clock.timecode(start),
            "timecode_out": clock.timecode(end),
            "kind": view.shot.kind,
            **{name: sanitize_text(text) for name, text in texts.items()},
            "image": view.poster.image,
            "id": view.shot.id,
            "labels": sanitize_text("; ".join(view.label_texts)),
            "machine_text": sanitize_text("\n".join(credits)),
            "caption_unsure": "yes" if view.caption_unsure else "no",
            **{name: sanitize_text(getattr(view.shot, name) or "") for name in ("colour", "motion", "size")},
            **{name: sanitize_text(text) for name, text in catalogue.items()},
        }
