import numpy as np
import pytest
from PIL import Image

from archive.sidecar import Source
from captioner import results
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.pipeline.stages import captions
from shotscribe.settings import Settings
from tests.archive.test_sidecar import oldest_sidecar

RIGHT_HALF = (0.5, 0.0, 0.5, 1.0)


class LooksRight:
    batch_size = 8

    def describe(self, images):
        self.sizes = [image.size for image in images]
        word = results.Word("cat", RIGHT_HALF, 1.0000001, np.ones((1, 1), np.float32))
        saliency = results.Saliency(np.float32([[0, 0, 0, 1]]), (results.Region(RIGHT_HALF, 0.9),))
        return [results.Description(results.Caption("Cat.", 0.5, (word,)), saliency) for _ in images]


def test_the_model_sees_the_picture_and_the_sidecar_speaks_of_the_whole_frame(tmp_path, monkeypatch):
    model = LooksRight()
    monkeypatch.setattr(captions, "load_captioner", lambda *_: model)
    context = StageContext(Source(key="a", uri="a", version="1", bytes=1), None, tmp_path, "assets/", lambda _: None)
    context.stage, context.sidecar = "captions", oldest_sidecar()
    pillarboxed = context.sidecar.keyframes()[0]
    pillarboxed.image, pillarboxed.picture_box = "frame.jpg", (0.25, 0, 0.5, 1)
    blank = pillarboxed.model_copy(update={"blank": True, "caption": None, "saliency": None})
    context.sidecar.shots[0].keyframes.append(blank)
    Image.new("RGB", (640, 360)).save(tmp_path / "frame.jpg")

    stage = create("captions", Settings())
    stage.load()
    stage.run(context)

    assert model.sizes == [(320, 360)]
    assert pillarboxed.caption.words[0].box == pillarboxed.saliency.regions[0].box == (0.5, 0, 0.25, 1)
    assert pillarboxed.caption.words[0].salient_share == 1
    columns = np.asarray(Image.open(context.file(pillarboxed.saliency.map))).max(axis=0)
    assert np.flatnonzero(columns == 255).mean() / len(columns) == pytest.approx(0.72, abs=0.02)
    assert not columns[len(columns) * 3 // 4 :].any()
    assert (blank.caption, blank.saliency) == (None, None)
