"""The main job with the shipped model. It needs no system program, and only pytest, jsonschema and moto's server."""

import io
import json
import shutil
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

import jsonschema
import numpy as np
import pytest
from PIL import Image

from archive import layout
from archive.library import Archive
from ingest.sample import compose_sample
from tests.needs import SHARED
from tests.servers import wait_for
from tests.sites import Site

KEY = "films/a short film.mkv"
REAL_FILM = SHARED / "data/video/edited/tears_of_steel_battle.webm"
CORE_SCHEMA = SHARED / "design/sidecar.schema.json"


class Film(NamedTuple):
    data: bytes
    min_shots: int


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """A real film where there is one, and otherwise the sample of four photographs."""
    if REAL_FILM.exists():
        return Film(REAL_FILM.read_bytes(), 15)
    compose_sample(path := tmp_path_factory.mktemp("film") / "sample.mp4")
    return Film(path.read_bytes(), 4)


def annotate_and_check(site, film):
    worker = site.start()
    wait_for(lambda: worker.events("watching") or worker.process.poll() is not None, "the worker to start")
    assert worker.process.poll() is None
    site.put(KEY, film.data)
    site.settle()
    stored = json.loads(site.archive.annotations.read(layout.sidecar(KEY)).data)
    if CORE_SCHEMA.exists():
        jsonschema.validate(stored, json.loads(CORE_SCHEMA.read_text()))

    sidecar = site.valid_sidecar(KEY)
    shots, video = sidecar.shots, sidecar.video
    assert sidecar.warnings == []
    assert len(shots) >= film.min_shots
    assert (shots[0].start_s, shots[-1].end_s) == (0, video.duration_s)
    assert all(shot.end_s == following.start_s for shot, following in pairwise(shots))
    captioned = [keyframe for keyframe in sidecar.keyframes() if keyframe.caption]
    assert len(captioned) >= 0.9 * len(sidecar.keyframes())
    assert len({keyframe.caption.text for keyframe in captioned}) >= min(film.min_shots - 1, 4)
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


def test_a_film_dropped_in_a_bucket_gets_a_captioned_sidecar(s3_root, s3_server, tmp_path, film, request):
    with closing(Site(s3_root, tmp_path)) as site:
        site.env = {"SHOTSCRIBE_VIDEOS": f"{s3_root}/videos"}
        if shutil.which("redis-server"):
            site.env["CELERY_BROKER_URL"] = request.getfixturevalue("redis_server").url
        site.use(Archive.open(f"{s3_root}/videos", f"s3://{s3_server.bucket}/annotations"))
        annotate_and_check(site, film)


def test_a_film_dropped_in_a_folder_gets_one_with_no_settings_at_all(folder_site, film):
    folder_site.env = {}
    annotate_and_check(folder_site, film)
