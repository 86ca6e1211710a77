import os
import socket
import wave

import av
import numpy as np
import pytest
from PIL import Image

from ingest.errors import UnreadableVideo
from tests.ingest.films import CAT, COFFEE, difference, flat, read, shown, take, view, write


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Minutes of the meeting\n" * 200, "not in a known media format"),
        (bytes(50_000), "not in a known media format"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "no video track"),
    ],
    ids=["empty", "text", "zeros", "subtitles"],
)
def test_what_is_not_video_is_refused(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(UnreadableVideo, match=cause):
        read(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tiff"])
def test_a_still_image_is_refused(tmp_path, name):
    Image.fromarray(view(CAT)).save(tmp_path / name)
    with pytest.raises(UnreadableVideo, match="still image"):
        read(tmp_path / name)


def test_audio_alone_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16_000))
    with pytest.raises(UnreadableVideo, match="only audio"):
        read(tmp_path / "a.wav")


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8", "a.ffconcat"])
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{folder}/other.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:{port}/other.ts\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "local playlist", "remote playlist"],
)
def test_a_playlist_opens_nothing(tmp_path, monkeypatch, script, name):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "other.ts", take(CAT, 5))
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(script.format(folder=tmp_path, port=server.getsockname()[1]))
        with pytest.raises(UnreadableVideo, match="playlist or script"):
            read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["no extension", "a%03d.jpg", "concat:a|b", "a.txt", os.fsdecode(b"caf\xe9.mp4")])
def test_the_name_means_nothing(tmp_path, name):
    path = write(tmp_path / "a.mp4", take(CAT, 5)).rename(tmp_path / name)
    assert read(path)[1].frame_count == 5


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.mp4", "a.flv"])
@pytest.mark.parametrize(
    ("title", "encoding"), [("日本", "utf-8"), ("Café – 1962", "utf-8"), ("Café – 1962", "cp1252")]
)
def test_a_title_in_any_script_or_an_old_encoding(tmp_path, name, title, encoding):
    stored = title.encode(encoding)
    placeholder = "~" * len(stored)

    def label(container, stream):
        container.metadata["title"] = stream.metadata["title"] = placeholder

    path = write(tmp_path / name, take(CAT, 2), prepare=label)
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), stored))
    assert read(path)[1].title == title


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
@pytest.mark.parametrize("other", [((80, 60), 10), ((320, 240), 1)], ids=["proxy", "poster"])
def test_the_main_video_is_chosen_among_tracks(tmp_path, name, other):
    with av.open(tmp_path / name, "w") as container:
        tracks = [
            (container.add_stream("mpeg4", 25), frames) for frames in (take(CAT, other[1], other[0]), take(COFFEE, 10))
        ]
        for stream, frames in tracks:
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for stream, frames in tracks:
            for frame in [*(av.VideoFrame.from_ndarray(frame, "rgb24") for frame in frames), None]:
                container.mux(stream.encode(frame))
    assert difference(shown(tmp_path / name), take(COFFEE, 10)[0]) < 8


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    def add_sound(container, stream):
        sound = container.add_stream("pcm_s16le", 8000, layout="mono")
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.int16), "s16", "mono")
        samples.sample_rate, samples.pts = 8000, 0
        container.mux(sound.encode(samples))

    _, facts, warnings = read(write(tmp_path / "a.mkv", take(CAT, 25), prepare=add_sound))
    assert (facts.duration_s, facts.audio_tracks, warnings) == (1, 1, [])


def test_frames_past_the_limit_are_refused(tmp_path):
    with pytest.raises(UnreadableVideo, match="16400×16 are past the limit"):
        read(write(tmp_path / "a.mkv", flat(0, size=(16_400, 16)), codec="ffv1"))


def test_a_header_past_the_limit_is_refused_without_its_frames(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n")
    with pytest.raises(UnreadableVideo, match="12000×12000 are past the limit"):
        read(tmp_path / "a.y4m")


@pytest.mark.parametrize("options", [{}, {"live": "1"}], ids=["stated", "measured"])
def test_a_length_past_the_limit_is_refused(tmp_path, options):
    path = write(tmp_path / "a.mkv", take(CAT, 3), times_s=[0, 1, 80 * 3600], container_options=options)
    with pytest.raises(UnreadableVideo, match="past the limit of 72 hours"):
        read(path)
