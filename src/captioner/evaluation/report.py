"""One self-contained HTML page: each image with its saliency, each word's attention, and the references."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from captioner.evaluation.predictions import Prediction
from captioner.evaluation.scores import Scores
from captioner.images import open_image
from captioner.results import Map

MAX_IMAGES = 60


def write_report(
    path: Path, model: str, predictions: Sequence[Prediction], references: Sequence[Sequence[str]], scores: Scores
) -> None:
    """Write the page, with a fair sample: images at even steps from the best CIDEr to the worst."""
    ciders = scores.per_image["CIDEr"]
    ranked = np.argsort(ciders)[::-1]
    chosen = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), MAX_IMAGES)).round().astype(int)]
    environment = Environment(loader=PackageLoader("captioner.evaluation", "."), autoescape=True)
    environment.filters.update(thumbnail=_thumbnail_url, overlay=_overlay_url)
    page = environment.get_template("report.html").render(
        model=model,
        scores=scores.overall,
        count=len(predictions),
        rows=[(predictions[index], references[index], ciders[index]) for index in chosen],
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")


def _thumbnail_url(path: Path) -> str:
    image = open_image(path)
    image.thumbnail((320, 320))
    return _data_url(image, "jpeg")


def _overlay_url(weights: Map) -> str:
    """Return a data URL of a black overlay that is transparent where the weight is highest."""
    opacity = (225 * (1 - weights / weights.max())).astype(np.uint8)
    return _data_url(Image.fromarray(np.dstack([np.zeros_like(opacity), opacity])), "png")


def _data_url(image: Image.Image, kind: str) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
