import pytest

from ingest.reading.container import demux, open_media
from ingest.video import ingest_video
from tests.ingest.films import CAT, ffmpeg, read, take, write

LATE_S = 100  # FFmpeg probes an FLV file for 90 s


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("picture") / "a.mkv",
        take(CAT, 1, (64, 48)) * 5 * (LATE_S + 2),
        rate=5,
        options={"bf": "0"},
    )


def tone(seconds):
    return ["-f", "lavfi", "-i", f"sine=d={seconds}:r=44100"]


def with_late_sound(picture, path):
    """In a transport stream, a second recording adds the track to the programme's table."""
    if path.suffix == ".ts":
        first = ffmpeg("-i", picture, "-t", LATE_S, "-c:v", "copy", path.with_stem("first"))
        late = ["-t", 2, "-c:v", "copy", "-output_ts_offset", LATE_S, "-tables_version", 1]
        path.write_bytes(first.read_bytes() + ffmpeg("-i", picture, *tone(2), *late, path).read_bytes())
        return path
    ffmpeg(
        "-i", picture, "-itsoffset", LATE_S, *tone(2), "-c:v", "copy" if path.suffix == ".flv" else "mpeg2video", path
    )
    if path.suffix == ".flv":  # a live recording's header announces only what was there at its start
        content = bytearray(path.read_bytes().replace(b"audio", b"other").replace(b"stereo", b"others"))
        content[4] = 1
        path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["a.vob", "a.ts", "a.flv"])
def test_sound_that_first_appears_in_mid_file_is_counted_and_can_be_read(picture, tmp_path, name):
    path, heartbeats = with_late_sound(picture, tmp_path / name), []
    with open_media(path) as container:
        assert not any(track.codec_context.sample_rate for track in container.streams.audio)
        pictures = [bytes(packet) for packet in demux(container) if packet.stream.type == "video"]
    with open_media(path, late_streams=True, heartbeat=lambda: heartbeats.append(None)) as container:
        packets = list(demux(container))
        assert [bytes(packet) for packet in packets if packet.stream.type == "video"] == pictures
        sound = [frame for packet in packets if packet.stream.type == "audio" for frame in packet.decode()]
    assert sum(frame.samples / frame.sample_rate for frame in sound) == pytest.approx(2, abs=0.1)
    assert heartbeats
    _, facts, _ = read(path)
    assert (facts.audio_tracks, facts.frame_count, facts.complete) == (1, len(pictures), True)


def test_a_picture_that_first_appears_in_mid_file_is_found(tmp_path):
    picture = write(tmp_path / "a.mkv", take(CAT, 25))
    late = ["-itsoffset", 20, "-i", picture, "-c:v", "mpeg2video", "-fps_mode", "passthrough"]
    result = ingest_video(ffmpeg(*tone(21), *late, tmp_path / "a.vob"), tmp_path)
    assert (result.facts.frame_count, result.facts.audio_tracks) == (25, 1)
