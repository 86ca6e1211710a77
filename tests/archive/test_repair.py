import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from archive import layout
from archive.annotated import read_video
from archive.assets import find_damaged_assets
from archive.errors import DamagedAsset, Forbidden
from archive.exports.pictures import read_picture
from archive.jobs.record import Job
from archive.repair import MAX_REPAIRS, discard_assets, report_asset, report_damage
from archive.search.embeddings import keyframe_vectors
from archive.sidecar import SIGNATURE_SUFFIX, Signature
from tests.sidecars import add_video, folder_archive, shot, write_sidecar

KEY = "a.mp4"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def png(width, height):
    Image.new("L", (width, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def with_shape(data, shape):
    header = {"descr": "<f2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + data[128:]


def claiming_size(data, side):
    if data.startswith(b"\x89PNG"):
        chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    start = data.index(b"\xff\xc0") + 5
    return data[:start] + struct.pack(">HH", side, side) + data[start + 4 :]


ANY_FILE = {
    "missing": lambda data: None,
    "empty": lambda data: b"",
    "cut off": lambda data: data[: len(data) * 2 // 3],
    "zeroed": lambda data: bytes(len(data)),
}
ANY_ARRAY = ANY_FILE | {
    "an open bracket": lambda data: data.replace(b"), }", b"(, {"),
    "bad indentation": lambda data: data.replace(b"{'descr'", b"  a\n b\n{"),
    "an unknown type": lambda data: data.replace(b"<f2", b"<z9"),
    "terabytes": lambda data: with_shape(data, (10**12, 4)),
    "a negative size": lambda data: with_shape(data, (2, -4)),
    "no dimension": lambda data: npy(np.float16(1)),
    "integers": lambda data: npy(np.load(io.BytesIO(data)).astype(np.int16)),
    "a pickle": lambda data: npy(np.load(io.BytesIO(data)).astype(object)),
    "too few rows": lambda data: npy(np.load(io.BytesIO(data))[:1]),
    "too many rows": lambda data: npy(np.load(io.BytesIO(data))[[0, 1, 1]]),
    "NaN": lambda data: data[:-2] + np.float16("nan").tobytes(),
    "infinity": lambda data: data[:-2] + np.float16("inf").tobytes(),
}
BAD_VECTORS = ANY_ARRAY | {"zeros": lambda data: data[:-8] + bytes(8), "width": lambda data: npy(np.eye(2, 3))}
ANY_PICTURE = ANY_FILE | {"gigapixels": lambda data: claiming_size(data, 60_000)}


@pytest.fixture
def archive(tmp_path):
    """An archive with one finished video, which has every kind of asset."""
    archive = folder_archive(tmp_path)
    sidecar = add_video(archive, KEY, [shot("A dog.", vector=(1, 0, 0, 0)), shot("A cat.", vector=(0, 1, 0, 0))])
    sidecar.sound = f"{layout.assets(KEY)}v1/sound-1.npy"
    sidecar.shots[0].signature = Signature(file=f"{layout.assets(KEY)}v1/0{SIGNATURE_SUFFIX}", step_s=1)
    archive.annotations.write(sidecar.sound, npy(np.zeros((2, 2, 16), np.float16)))
    archive.annotations.write(sidecar.shots[0].signature.file, png(16, 160))
    write_sidecar(archive, sidecar)
    set_job(archive, state="done", fingerprints=sidecar.fingerprints())
    return archive


def set_job(archive, **fields):
    archive.jobs.update(KEY, lambda job: (job or Job(key=KEY, uri="", version="v1")).replace(**fields))


def spoil(archive, asset, damage=ANY_FILE["empty"]):
    data = damage(archive.annotations.read(asset).data)
    archive.annotations.delete(asset) if data is None else archive.annotations.write(asset, data)


@pytest.mark.parametrize("fault", BAD_VECTORS)
def test_bad_vectors_are_named_and_marked(archive, fault):
    video = read_video(archive, KEY)
    spoil(archive, video.sidecar.vectors.file, BAD_VECTORS[fault])
    with pytest.raises(DamagedAsset, match=r"vectors\.npy is (damaged|missing)") as caught:
        keyframe_vectors(archive, video, 4)
    report_damage(archive, KEY, caught.value.asset, str(caught.value))
    job = archive.jobs.read(KEY)
    assert (job.state, job.damaged) == ("waiting", {video.sidecar.vectors.file: str(caught.value)})


@pytest.mark.parametrize(
    ("find", "faults", "stage"),
    [
        (lambda sidecar: sidecar.vectors.file, ANY_ARRAY, "concepts"),
        (lambda sidecar: sidecar.sound, ANY_ARRAY, "scenes"),
        (lambda sidecar: sidecar.keyframes()[0].saliency.map, ANY_PICTURE, "captions"),
        (lambda sidecar: sidecar.keyframes()[0].image, ANY_PICTURE, "shots"),
        (lambda sidecar: sidecar.shots[0].signature.file, ANY_PICTURE | {"size": lambda _: png(9, 9)}, "shots"),
    ],
    ids=["vectors", "sound", "saliency", "keyframe", "signature"],
)
def test_each_kind_of_asset_is_checked_and_leads_to_its_own_stage(archive, find, faults, stage):
    root, asset = archive.annotations.root, find(archive.read_sidecar(KEY))
    whole = archive.annotations.read(asset).data
    assert find_damaged_assets(archive.read_sidecar(KEY), root) == {}
    for fault, damage in faults.items():
        archive.annotations.write(asset, whole)
        spoil(archive, asset, damage)
        sidecar = archive.read_sidecar(KEY)
        assert list(find_damaged_assets(sidecar, root)) == [asset], fault
    assert discard_assets(sidecar, [asset]) == [stage]
    assert stage == "shots" or asset not in sidecar.assets()


def test_an_export_goes_on_without_a_bad_keyframe_and_reports_it(archive):
    keyframe = archive.read_sidecar(KEY).keyframes()[0]
    spoil(archive, keyframe.image, ANY_PICTURE["gigapixels"])
    assert read_picture(archive, keyframe) is None
    assert list(archive.jobs.read(KEY).damaged) == [keyframe.image]


def test_what_is_sound_or_no_longer_named_is_not_marked(archive):
    before = archive.jobs.read(KEY).nonce
    report_damage(archive, KEY)
    report_asset(archive, archive.read_sidecar(KEY).sound)
    report_damage(archive, KEY, f"{layout.assets(KEY)}earlier/vectors.npy", "it is missing")
    report_asset(archive, f"{layout.assets('other.mp4')}1/0.jpg")
    assert archive.jobs.read(KEY).nonce == before


@pytest.mark.parametrize("job", [{"state": "running", "lease_s": 600}, {"state": "failed"}, {"erased": True}])
def test_a_running_failed_or_erased_video_is_left_alone(archive, job):
    set_job(archive, **job)
    before = archive.jobs.read(KEY).nonce
    spoil(archive, layout.sidecar(KEY))
    report_damage(archive, KEY)
    assert archive.jobs.read(KEY).nonce == before


def test_a_reader_that_may_not_write_only_logs_the_file(archive, monkeypatch, caplog):
    def refuse(*_, **__):
        raise Forbidden("access denied")

    spoil(archive, layout.sidecar(KEY))
    monkeypatch.setattr(archive.annotations, "compare_and_swap", refuse)
    report_damage(archive, KEY)
    assert layout.sidecar(KEY) in caplog.records[0].reason


def test_reports_are_counted_once_and_damage_that_keeps_coming_back_fails_the_video(archive):
    spoil(archive, layout.sidecar(KEY))
    for repairs in range(1, MAX_REPAIRS + 1):
        report_damage(archive, KEY)
        marked = archive.jobs.read(KEY)
        report_damage(archive, KEY)
        assert (marked.state, marked.repairs, marked.nonce) == ("waiting", repairs, archive.jobs.read(KEY).nonce)
        set_job(archive, state="done", damaged={})
    report_damage(archive, KEY)
    job = archive.jobs.read(KEY)
    assert job.state == "failed"
    assert job.reason.startswith(f"set aside after {MAX_REPAIRS} repairs: sidecars/a.mp4.json")
