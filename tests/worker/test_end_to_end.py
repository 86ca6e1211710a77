"""The main job, with the shipped model and a real film."""

import io
import json
from contextlib import closing
from itertools import pairwise

import jsonschema
import numpy as np
import pytest
from PIL import Image

from archive import layout
from archive.library import Archive
from tests import needs
from tests.servers import wait_for
from tests.sites import Site

KEY = "films/tears of steel.webm"


@pytest.fixture
def film():
    return needs.shared("data/video/edited/tears_of_steel_battle.webm").read_bytes()


def annotate_and_check(site, film):
    worker = site.start()
    wait_for(lambda: worker.events("watching") or worker.process.poll() is not None, "the worker to start")
    assert worker.process.poll() is None
    site.put(KEY, film)
    site.settle()
    core = json.loads(needs.shared("design/sidecar.schema.json").read_text())
    jsonschema.validate(json.loads(site.archive.annotations.read(layout.sidecar(KEY)).data), core)

    sidecar = site.valid_sidecar(KEY)
    shots, video = sidecar.shots, sidecar.video
    assert sidecar.warnings == []
    assert len(shots) >= 15
    assert (shots[0].start_s, shots[-1].end_s) == (0, video.duration_s)
    assert all(shot.end_s == following.start_s for shot, following in pairwise(shots))
    captioned = [keyframe for keyframe in sidecar.keyframes() if keyframe.caption]
    assert len(captioned) >= 0.9 * len(sidecar.keyframes())
    assert len({keyframe.caption.text for keyframe in captioned}) > 3
    for keyframe in captioned:
        image, saliency = (
            Image.open(io.BytesIO(site.archive.annotations.read(asset).data))
            for asset in (keyframe.image, keyframe.saliency.map)
        )
        assert (image.format, saliency.mode) == ("JPEG", "L")
        assert image.width / image.height == pytest.approx(video.width / video.height, rel=0.01)
        assert saliency.width / saliency.height == pytest.approx(video.width / video.height, rel=0.02)
        assert np.ptp(saliency) > 200
        assert keyframe.caption.words
        assert keyframe.saliency.regions


def test_a_film_dropped_in_a_bucket_gets_a_captioned_sidecar(s3_root, seaweed, redis_server, tmp_path, film):
    with closing(Site(s3_root, tmp_path)) as site:
        site.env = {"SHOTSCRIBE_VIDEOS": f"{s3_root}/videos", "CELERY_BROKER_URL": redis_server.url}
        site.use(Archive.open(f"{s3_root}/videos", f"s3://{seaweed.bucket}/annotations"))
        annotate_and_check(site, film)


def test_so_does_one_in_a_folder_with_no_settings_at_all(folder_site, film):
    folder_site.env = {}
    annotate_and_check(folder_site, film)
