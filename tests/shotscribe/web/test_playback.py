import io
import os
import struct
import subprocess
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from shotscribe.web.playback import cache
from shotscribe.web.playback.original import find_source_video
from shotscribe.web.state import Limits
from tests import needs
from tests.ingest import films
from tests.ingest.test_awkward import EXPECTED, FOLDER
from tests.servers import wait_for
from tests.shotscribe.web.helpers import ODD_KEY, Page, frames_of, store_video, wait_until_prepared

PLAYABLE = [name for name, facts in EXPECTED.items() if facts.get("outcome") != "reject" and name != "long_3min.mp4"]
NATIVE = {"control.mp4", "vfr.mp4", "edit_list.mp4", "rotate90.mp4", "av1.mp4", "vp8_seek.webm", "odd_size_vp9.webm"}
HARDEST = {"broadcast.mxf", "tape_pal.dv", "start_offset.ts", "clock_reset.ts", "size_change.ts", "rotate90.mp4"}
HARDEST |= {"hdr_pq_10bit.mp4", "edit_list.mp4", "cover_first.mp4"}
RED, BLUE = (200, 0, 0), (0, 0, 200)


@pytest.fixture(autouse=True)
def _ffmpeg():
    needs.program("ffmpeg")


def awkward(name):
    return needs.shared(FOLDER) / name


def cuts_in(frames, count):
    changes = [(np.abs(one - two).mean(), time_s) for (_, one), (time_s, two) in pairwise(frames)]
    return sorted(time_s for _, time_s in sorted(changes, reverse=True)[:count])


def fetch(client, path, **body):
    answer = wait_until_prepared(client, path, **body)
    assert answer.is_success, answer.text
    return client.get(answer.json()["url"]).content


def two_colours(path, frames=25, **options):
    films.write(path, films.flat(RED, frames) + films.flat(BLUE, frames), **options)
    return path


@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n in HARDEST else pytest.mark.soak) for n in PLAYABLE])
def test_a_copy_shows_the_same_pictures_at_the_sidecars_times(web, name):
    expected = EXPECTED[name]
    store_video(web.archive, name, awkward(name))
    client = web.client()
    original = find_source_video(web.archive, web.archive.read_sidecar(name))
    assert bool(original.browser_media_type()) == (name in NATIVE)
    data = fetch(client, "/api/playback", key=name, convert=True)

    frames = frames_of(data)
    assert frames[0][0] == 0
    assert frames[-1][0] == pytest.approx(expected["duration_s"] - 0.04, abs=0.01 if expected["frames"] else 0.2)
    assert cuts_in(frames, len(expected["cuts_s"])) == pytest.approx(expected["cuts_s"], abs=0.001)
    with av.open(io.BytesIO(data)) as container:
        frame = next(container.decode(video=0))
        assert (frame.format.name, frame.interlaced_frame, frame.rotation) == ("yuv420p", False, 0)
        assert container.streams.video[0].sample_aspect_ratio == 1
    assert (frame.width, frame.height) == pytest.approx((expected["display_width"], expected["display_height"]), abs=1)
    still = Image.open(awkward("ref") / f"{expected['ref']}_1.jpg").resize((16, 16), Image.Resampling.BOX)
    assert min(np.abs(picture - np.array(still)).mean() for _, picture in frames) < 12


@pytest.mark.parametrize("name", ["broadcast.mxf", "clock_reset.ts", "no_duration.webm"])
def test_a_clip_holds_its_shot_to_the_frame(web, name):
    store_video(web.archive, name, awkward(name))
    client = web.client()
    frames = frames_of(fetch(client, "/api/clips", key=name, start_s=3.76, end_s=4.2))
    assert len(frames) == 11
    assert cuts_in(frames, 1) == pytest.approx([0.04])


def test_sound_that_begins_before_the_picture_stays_in_step(web, tmp_path):
    """As in a recording of a broadcast. The tone starts exactly at the cut."""
    two_colours(tmp_path / "picture.mp4")
    inputs = ["-itsoffset", "0.7", "-i", "picture.mp4", "-f", "lavfi", "-i", "sine=d=1,adelay=1700"]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c:v", "copy", "-c:a", "mp2", "a.ts"], cwd=tmp_path, check=True)
    store_video(web.archive, "a.ts", tmp_path / "a.ts")
    data = fetch(web.client(), "/api/playback", key="a.ts")

    assert cuts_in(frames_of(data), 1) == pytest.approx([1.0])
    with av.open(io.BytesIO(data)) as container:
        loud = [frame.time for frame in container.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.02]
    assert loud[0] == pytest.approx(1.0, abs=0.05)


def test_a_copy_leaves_out_the_blanking_lines_that_an_mxf_crops(web):
    path = needs.shared(FOLDER).with_name("broadcast") / "imx_vbi.mxf"
    store_video(web.archive, "a.mxf", path)
    with av.open(io.BytesIO(fetch(web.client(), "/api/playback", key="a.mxf"))) as container:
        copy = next(container.decode(video=0)).to_image()
    assert copy.size == (768, 576)
    assert np.abs(np.array(copy, float) - np.array(films.shown(path))).mean() < 4


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_cropped_mp4_gets_a_copy_that_shows_what_its_keyframes_show(web, tmp_path, rotation):
    path = tmp_path / "a.mp4"
    frames = films.take(films.CAT, 5, (128, 96))
    films.write(path, frames, prepare=lambda _, stream: stream.set_display_rotation(rotation))
    add_clean_aperture(path, width=64, height=48, right=16, down=-20)
    store_video(web.archive, "a.mp4", path)
    with av.open(io.BytesIO(fetch(web.client(), "/api/playback", key="a.mp4"))) as container:
        copy = next(container.decode(video=0)).to_image()
    assert sorted(copy.size) == [48, 64]
    assert np.abs(np.array(copy, float) - np.array(films.shown(path))).mean() < 5


def add_clean_aperture(path, width, height, right, down):
    """Put a `clap` box into an H.264 MP4 whose index comes last. The offsets are from the frame's centre."""
    data = bytearray(path.read_bytes())
    box = struct.pack(">I4s8i", 40, b"clap", width, 1, height, 1, right, 1, down, 1)
    position = data.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        position = data.index(name, position)
        struct.pack_into(">I", data, position - 4, struct.unpack_from(">I", data, position - 4)[0] + len(box))
    position = data.index(b"avcC", position) - 4
    path.write_bytes(data[:position] + box + data[position:])


def test_a_copy_is_deinterlaced(web):
    def combing(data):
        with av.open(io.BytesIO(data)) as container:
            lines = np.array([frame.to_ndarray(format="gray") for frame in container.decode(video=0)], np.int16)
        return np.abs(lines[:, 1:] - lines[:, :-1]).mean() / np.abs(lines[:, 2:] - lines[:, :-2]).mean()

    store_video(web.archive, "a.mxf", awkward("broadcast.mxf"))
    copy = fetch(web.client(), "/api/playback", key="a.mxf")
    assert combing(copy) < 0.9 * combing(awkward("broadcast.mxf").read_bytes())


def test_ranges_copies_and_clips_work_under_any_name_in_any_store(any_web, tmp_path):
    data = two_colours(tmp_path / "a.mp4").read_bytes()
    store_video(any_web.archive, ODD_KEY, tmp_path / "a.mp4")
    client, size = any_web.client(), len(data)
    url = wait_until_prepared(client, "/api/playback", key=ODD_KEY).json()["url"]

    def ask(wanted, **headers):
        response = client.get(url, headers={"Range": f"bytes={wanted}", **headers})
        return response.status_code, response.headers.get("content-range"), response.content

    assert ask("10-19") == (206, f"bytes 10-19/{size}", data[10:20])
    assert ask("10-") == ask("10-99999999") == (206, f"bytes 10-{size - 1}/{size}", data[10:])
    assert ask("-5") == (206, f"bytes {size - 5}-{size - 1}/{size}", data[-5:])
    assert ask(f"{size}-") == ask("-0") == (416, f"bytes */{size}", b"")
    assert ask("0-1,5-6") == ask("x") == ask("0-1", **{"If-Range": '"older"'}) == (200, None, data)
    assert client.head(url).headers["content-length"] == str(size)

    clip = wait_until_prepared(client, "/api/clips", key=ODD_KEY, start_s=1, end_s=9).json()["url"]
    assert all(np.abs(picture - BLUE).max() < 20 for _, picture in frames_of(client.get(clip).content))
    part = client.get(clip, headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.content) == (206, b"ftyp")
    assert part.headers["content-disposition"].endswith("%E6%9D%B1%E4%BA%AC%3B%5B0%5D%201.00-2.00.mp4")


def test_a_replaced_video_gets_a_new_copy(web, tmp_path):
    client = web.client()
    for frames in (5, 10):
        store_video(web.archive, "a.avi", two_colours(tmp_path / "a.avi", frames, codec="mpeg4"))
        assert len(frames_of(fetch(client, "/api/playback", key="a.avi"))) == 2 * frames


def test_the_cache_keeps_to_its_size_by_dropping_what_was_played_longest_ago(web, tmp_path):
    store_video(web.archive, "a.mp4", two_colours(tmp_path / "a.mp4", 5))
    folder = web.folder / "cache/playback"
    folder.mkdir(parents=True)
    old, recent, left_behind = (
        f"{'0' * 32}-" * 2 + name for name in (f"{'a' * 32}.mp4", f"{'b' * 32}.mp4", f"{'c' * 32}.draft")
    )
    for name, used_s in (("not ours.mp4", 1), (old, 1000), (recent, 2000), (left_behind, 3000)):
        (folder / name).write_bytes(bytes(10 if "draft" in name else 49_900))
        os.utime(folder / name, (used_s, 10))
    fetch(web.client(limits=Limits(playback_cache_bytes=100_000)), "/api/clips", key="a.mp4", start_s=0)
    assert [(folder / name).exists() for name in (old, recent, left_behind)] == [False, True, False]

    refusal = wait_until_prepared(
        web.client(limits=Limits(playback_cache_bytes=10)), "/api/clips", key="a.mp4", start_s=0.2
    )
    assert "--playback-cache-gb" in refusal.json()["detail"]
    assert [path.name for path in folder.iterdir()] == ["not ours.mp4"]


def test_a_slow_copy_holds_up_no_page_and_gives_way_once_nobody_waits_for_it(web, tmp_path, monkeypatch):
    real = cache.transcode

    def transcode(original, rendition, target, on_progress):
        if original.entry.key == "endless.avi":
            wait_for(lambda: on_progress(0.1), "the copy to be cancelled")
        real(original, rendition, target, on_progress)

    monkeypatch.setattr(cache, "transcode", transcode)
    for key in ("endless.avi", "next.avi"):
        store_video(web.archive, key, two_colours(tmp_path / "a.avi", 5, codec="mpeg4"))
    client = web.client()
    wait_for(lambda: client.post("/api/playback", json={"key": "endless.avi"}).json()["progress"] == 0.25)
    assert client.get("/video", params={"key": "endless.avi"}).is_success
    monkeypatch.setattr(cache, "COPY_POLL_TIMEOUT_S", 1.5)
    assert fetch(client, "/api/playback", key="next.avi")


def test_without_ffmpeg_what_browsers_play_still_plays_and_the_rest_says_why_not(web, tmp_path, monkeypatch):
    store_video(web.archive, "a.mp4", two_colours(tmp_path / "a.mp4", 5))
    store_video(web.archive, "a.avi", two_colours(tmp_path / "a.avi", 5, codec="mpeg4"))
    monkeypatch.setenv("PATH", str(tmp_path))
    client = web.client()
    assert Page(client.get("/video?key=a.mp4")).values("video", "src") == ["/media?key=a.mp4"]
    assert "apt install ffmpeg" in client.get("/video?key=a.avi").text
    assert "apt install ffmpeg" in wait_until_prepared(client, "/api/clips", key="a.mp4", start_s=0).json()["detail"]


def test_a_video_that_has_become_a_playlist_opens_no_other_file(web, tmp_path):
    store_video(web.archive, "a.avi", two_colours(tmp_path / "a.avi", 5, codec="mpeg4"))
    web.archive.videos.write("other.avi", (tmp_path / "a.avi").read_bytes())
    web.archive.videos.write("a.avi", b"ffconcat version 1.0\nfile other.avi\n")
    assert "can't be opened" in wait_until_prepared(web.client(), "/api/playback", key="a.avi").json()["detail"]


@pytest.mark.parametrize(("start_s", "end_s"), [(0.2, 0.2), (0.3, 0.1), (-1, 0.2), (5, 6)])
def test_a_clip_must_lie_in_its_video(web, tmp_path, start_s, end_s):
    store_video(web.archive, "a.mp4", two_colours(tmp_path / "a.mp4", 5))
    refusal = web.client().post("/api/clips", json={"key": "a.mp4", "start_s": start_s, "end_s": end_s})
    assert refusal.status_code == 400
    assert "between 0 and 0.4 s" in refusal.json()["detail"]
