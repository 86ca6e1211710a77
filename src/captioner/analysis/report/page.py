"""The study as one self-contained HTML page."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image, ImageDraw

from captioner.analysis.inputs.corpus import AnnotatedImage
from captioner.analysis.measures.importance import normalised_points
from captioner.analysis.measures.sentence_maps import SentenceMaps
from captioner.analysis.report.plots import plots
from captioner.analysis.report.tables import set_label, tables
from captioner.analysis.study import Study
from captioner.evaluation.saliency_metrics import Map
from captioner.images import open_image

EXAMPLES, EXAMPLE_SETS, PICTURE_SIDE = 6, 3, 480
MAX_UNMAPPED, MAX_DOTS = 60, 300


@dataclass(frozen=True)
class Panel:
    """One picture of an example, as a data URL, with its captions."""

    picture: str
    title: str
    sentence: str = ""
    detail: str = ""


def write_report(path: Path, study: Study) -> None:
    """Write the page to `path`."""
    environment = Environment(loader=PackageLoader("captioner.analysis.report", "."), autoescape=True)
    images = len(study.corpus.images)
    shown = np.linspace(0, images - 1, min(images, EXAMPLES)).round().astype(int).tolist()
    page = environment.get_template("page.html").render(
        study=study,
        tables=tables(study),
        plots=plots(study),
        examples=[_example(study, image) for image in shown],
        mapped=sorted((row for row in study.noun_analysis.mapping if row.category), key=lambda row: row.category or ""),
        unmapped=[row for row in study.noun_analysis.mapping if not row.category][:MAX_UNMAPPED],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="replace")


def _example(study: Study, image: int) -> list[Panel]:
    """Fig. 5: the image, and then the map of each set's first sentence."""
    annotated = study.corpus.images[image]
    maps, background = SentenceMaps(annotated, study.weights), _background(annotated)
    panels = [
        Panel(
            _with_fixations(background, annotated),
            annotated.fixations.file_name,
            detail=", ".join(annotated.objects.shapes),
        )
    ]
    for results, captions, descriptions in zip(
        study.sets[:EXAMPLE_SETS], study.corpus.sets, study.descriptions, strict=False
    ):
        referred = tuple(descriptions[image][0].referred)
        picture = _with_fixations(_apply_saliency(background, maps.map(referred)), annotated)
        detail = f"{' → '.join(referred) or 'names nothing present'} · AUC {maps.scores(referred)['AUC']:.2f}"
        panels.append(Panel(picture, set_label(results), captions.sentences[image][0], detail))
    return panels


def _background(annotated: AnnotatedImage) -> Image.Image:
    """Return the photograph, or without one the objects' masks in grey."""
    objects = annotated.objects
    scale = PICTURE_SIDE / max(objects.width, objects.height)
    size = (max(1, round(objects.width * scale)), max(1, round(objects.height * scale)))
    if annotated.photograph:
        return open_image(annotated.photograph).resize(size)
    shades = np.full((objects.height, objects.width), 235.0)
    for number, category in enumerate(objects.shapes):
        shades[np.logical_or.reduce(objects.masks(category))] *= 0.85 - 0.12 * (number % 4)
    return Image.fromarray(shades.astype(np.uint8)).resize(size, Image.Resampling.NEAREST).convert("RGB")


def _apply_saliency(background: Image.Image, saliency: Map) -> Image.Image:
    light = Image.fromarray((30 + 225 * saliency / (saliency.max() or 1)).astype(np.uint8)).resize(background.size)
    return Image.composite(background, Image.new("RGB", background.size), light)


def _with_fixations(picture: Image.Image, annotated: AnnotatedImage) -> str:
    pen = ImageDraw.Draw(marked := picture.copy())
    places = np.random.default_rng(0).permutation(normalised_points(annotated.fixations))[:MAX_DOTS]
    for x, y in places * marked.size:
        pen.circle((x, y), 3, fill="#ffd21f", outline="#3a2f00")
    marked.save(encoded := io.BytesIO(), "jpeg", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
