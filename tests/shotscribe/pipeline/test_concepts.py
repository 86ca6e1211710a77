import numpy as np
import pytest
from PIL import Image
from skimage import data

from archive.sidecar import Source
from captioner.backbones import Backbone
from captioner.config import SIGLIP
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.settings import Settings
from tests.archive.test_sidecar import oldest_sidecar


@pytest.fixture
def context(tmp_path):
    """One shot, whose keyframes are blank, grass, and grass with a cat at the right, between black bars."""
    context = StageContext(Source(key="a", uri="a", version="1", bytes=1), None, tmp_path, "assets/", lambda _: None)
    context.sidecar = oldest_sidecar()
    frame = Image.new("RGB", (640, 480))
    frame.paste(Image.fromarray(data.grass()).resize((640, 360)), (0, 60))
    frame.save(tmp_path / "grass.jpg")
    frame.paste(Image.fromarray(data.cat()).resize((240, 160)), (370, 160))
    frame.save(tmp_path / "cat.jpg")
    model, shot = context.sidecar.keyframes()[0], context.sidecar.shots[0]
    context.sidecar.shots = [shot]
    shot.keyframes = [
        model.model_copy(update={"image": name, "frame": n, "blank": n == 0, "picture_box": (0, 0.125, 1, 0.75)})
        for n, name in enumerate(["blank.jpg", "grass.jpg", "cat.jpg"])
    ]
    return context


@pytest.mark.parametrize("stages", [("captions", "concepts"), ("concepts",)])
def test_concepts_poster_and_crops_come_from_one_pass(context, stages, monkeypatch):
    encoded, forward = [], Backbone.forward
    monkeypatch.setattr(Backbone, "forward", lambda self, pixels: encoded.extend(pixels) or forward(self, pixels))
    for stage in (create(name, Settings(device="cpu")) for name in stages):
        context.stage = stage.name
        stage.load()
        context.received = {stage.name: stage.run(context)}

    (shot,), vectors = context.sidecar.shots, context.sidecar.vectors
    blank, _, cat = shot.keyframes
    assert len(encoded) == 2
    assert (blank.concepts, shot.poster) == ([], 2)
    assert cat.concepts[0].label in ("cat", "tabby")
    assert shot.size in ("close-up", "medium", "wide")
    assert [keyframe.vector_row for keyframe in shot.keyframes] == [None, 0, 1]
    assert (np.load(context.file(vectors.file)).shape, vectors.encoder) == ((2, 768), SIGLIP)
    for name, aspect in (("9:16", 9 / 16), ("1:1", 1)):
        x, y, width, height = shot.crops[name]
        assert (y, height, width * 640 / 360) == pytest.approx((0.125, 0.75, aspect), abs=0.001)
        assert x < 440 / 640 < 530 / 640 < x + width  # the cat's eyes


def test_a_video_with_nothing_to_see_has_no_vectors(context):
    for keyframe in context.sidecar.keyframes():
        keyframe.blank = True
    context.stage, stage = "concepts", create("concepts", Settings(device="cpu"))
    stage.load()
    stage.run(context)
    assert (context.sidecar.vectors, context.sidecar.shots[0].crops) == (None, {})
