import random
from unittest.mock import patch

import av
import numpy as np
import pytest

from ingest import read_ahead
from ingest.keyframes.candidates import JPEG_QUALITY
from ingest.options import IngestOptions
from ingest.reading import reader as reader_module
from ingest.reading import skipping
from ingest.reading.reader import open_video
from ingest.shots import refinement
from ingest.video import ingest_video
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, SIZE, assert_tiles, dissolve, take, write
from tests.ingest.reading.test_pulldown import FILM, VIDEO, telecined

FIXED_GROUPS = {"x264-params": "scenecut=0:b-adapt=0:bframes=3:keyint=40"}  # so that cuts fall among the B-frames
MPEG2 = {"codec": "mpeg2video", "options": {"bf": "2", "g": "12", "flags": "+ildct", "sc_threshold": "1000000000"}}
MPEG2_KINDS = ["ts", "mxf", "mov"]
LENGTHS = (37, 30, 41, 33, 38, 35, 32, 30)
CUTS = np.cumsum(LENGTHS)[:-1].tolist()


@pytest.fixture(autouse=True)
def _small_frames_too(monkeypatch):
    monkeypatch.setattr(skipping, "MIN_PIXELS", dict.fromkeys(skipping.MIN_PIXELS, 0))


@pytest.fixture
def ignore_packet_sizes(monkeypatch):
    """Make the skipper ignore packet sizes, so that it skips frames beside cuts too."""
    for name, value in {"PACKET_SPIKE_RATIO": 1e9, "MAX_SKIPPED_SIZE_RATIO": 1e9, "SPIKE_MARGIN_FRAMES": 0}.items():
        monkeypatch.setattr(skipping, name, value)


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("films"), (CAT, ROCKET, COFFEE, ASTRONAUT) * 2
    frames = [frame for name, length in zip(names, LENGTHS, strict=True) for frame in take(name, length)]
    open_groups = {"x264-params": FIXED_GROUPS["x264-params"] + ":open-gop=1:b-pyramid=none"}
    return {
        "mp4": write(folder / "a.mp4", frames, options=FIXED_GROUPS),
        "mkv": write(folder / "a.mkv", frames, rate=24, options=open_groups),
        "live": write(folder / "b.mkv", frames, options=FIXED_GROUPS, container_options={"live": "1"}),
        **{kind: write(folder / f"a.{kind}", frames, **MPEG2) for kind in [*MPEG2_KINDS, "vob"]},
    }


def read(path, skip_frames):
    with open_video(path, skip_frames) as reader:
        frames = [(frame.time_s, None if frame.skipped else frame.picture.decoded.to_ndarray()) for frame in reader]
        return frames, reader.facts, reader.warnings


def skipped(path):
    return [index for index, (_, pixels) in enumerate(read(path, skip_frames=True)[0]) if pixels is None]


def shown_packets(path):
    with av.open(path) as container:
        return sorted((packet for packet in container.demux() if packet.size), key=lambda packet: packet.pts)


def assert_same_but_for_skips(path):
    (partial, *found), (whole, *expected) = read(path, skip_frames=True), read(path, skip_frames=False)
    assert found == expected
    assert [time_s for time_s, _ in partial] == [time_s for time_s, _ in whole]
    for (_, pixels), (_, true_pixels) in zip(partial, whole, strict=True):
        assert pixels is None or np.array_equal(pixels, true_pixels)


@pytest.mark.parametrize("kind", ["mp4", "mkv", *MPEG2_KINDS])
def test_times_facts_and_every_decoded_pixel_are_as_without_skipping(films, ignore_packet_sizes, kind):
    assert_same_but_for_skips(films[kind])
    indexes = skipped(films[kind])
    assert len(indexes) > 25
    assert min(np.diff(indexes)) >= 2


def test_frames_after_a_large_packet_are_all_decoded(films, monkeypatch):
    monkeypatch.setattr(skipping, "MAX_SKIPPED_SIZE_RATIO", 1e9)
    indexes = set(skipped(films["mp4"]))
    assert len(indexes) > 25
    assert not indexes & {cut + step for cut in CUTS for step in (0, 1, 2)}


def test_an_edit_list_hides_the_same_frames(films, tmp_path, ignore_packet_sizes):
    for hidden in (5, 6):
        with av.open(films["mp4"]) as source, av.open(tmp_path / "a.mp4", "w") as target:
            track = target.add_stream_from_template(source.streams.video[0])
            for packet in (packet for packet in source.demux() if packet.size):
                shift = hidden * packet.duration
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, track
                target.mux(packet)
        assert read(tmp_path / "a.mp4", skip_frames=True)[1].frame_count == sum(LENGTHS) - hidden
        assert_same_but_for_skips(tmp_path / "a.mp4")


def test_a_held_picture_is_never_skipped(tmp_path, ignore_packet_sizes):
    times_s = np.cumsum([3 if index % 7 == 0 else 0.04 for index in range(90)])
    path = write(tmp_path / "a.mkv", take(CAT, 90), times_s=times_s, options=FIXED_GROUPS)
    assert {index % 7 for index in skipped(path)} == {1, 2, 3, 4, 5}
    assert_same_but_for_skips(path)


@pytest.mark.parametrize("kind", ["mp4", "mkv", "live", *MPEG2_KINDS])
def test_cuts_on_either_side_of_a_skipped_frame_are_exact(films, tmp_path, ignore_packet_sizes, kind):
    indexes = set(skipped(films[kind]))
    assert indexes & set(CUTS)
    assert indexes & {cut - 1 for cut in CUTS}
    result = ingest_video(films[kind], tmp_path)
    assert [(shot.transition, shot.start_frame) for shot in result.shots[1:]] == [("cut", cut) for cut in CUTS]
    assert not indexes & {keyframe.frame for shot in result.shots for keyframe in shot.keyframes}
    assert_tiles(result)


def test_a_dissolve_is_found_among_skipped_frames(tmp_path, ignore_packet_sizes):
    path = write(tmp_path / "a.mp4", dissolve(take(CAT, 64), take(COFFEE, 64), 24), options=FIXED_GROUPS)
    _, shot = ingest_video(path, tmp_path).shots
    assert (shot.transition, shot.start_frame) == ("gradual", pytest.approx(52, abs=3))


def test_skipping_pauses_while_decoding_skipped_frames_costs_more_than_it_saves(
    films, tmp_path, ignore_packet_sizes, monkeypatch
):
    def run():
        with patch.object(refinement.CutRefiner, "push", autospec=True, side_effect=refinement.CutRefiner.push) as push:
            ingest_video(films["mp4"], tmp_path)
        return [index for index, call in enumerate(push.call_args_list) if call.args[1]]

    monkeypatch.setattr(read_ahead, "MAX_BATCH_FRAMES", 2)
    monkeypatch.setattr(refinement, "ALLOWANCE_FRAMES", -10)
    paused = run()
    assert 1 < len(paused) < len(skipped(films["mp4"])) - 10
    assert run() == paused


def test_a_clock_that_restarts_gives_the_same_times_on_many_threads(tmp_path, ignore_packet_sizes, monkeypatch):
    monkeypatch.setattr(reader_module, "_MIN_FRAME_THREADS", 16)
    monkeypatch.setattr(reader_module.os, "cpu_count", lambda: 1)
    part = write(tmp_path / "a.mkv", take(CAT, 50), options=FIXED_GROUPS, container_options={"live": "1"})
    (tmp_path / "b.mkv").write_bytes(part.read_bytes() * 2)
    assert_same_but_for_skips(tmp_path / "b.mkv")


def test_nothing_interlaced_or_far_from_a_keyframe_is_skipped(tmp_path, ignore_packet_sizes, monkeypatch):
    def film(setting):
        return write(tmp_path / "a.mp4", take(CAT, 60), options={"x264-params": f"b-adapt=0:bframes=3:{setting}"})

    monkeypatch.setattr(skipping, "MAX_KEYFRAME_DISTANCE", 30)
    assert 25 < max(skipped(film("keyint=infinite"))) <= 30
    assert skipped(film("tff=1")) == []


@pytest.mark.parametrize("seed", range(4))
def test_damage_is_still_reported(films, tmp_path, ignore_packet_sizes, seed):
    rng, content = random.Random(seed), bytearray(films["mp4"].read_bytes())
    packets = shown_packets(films["mp4"])
    packet = packets[rng.choice(skipped(films["mp4"])[:-5])]
    start, length = (packet.pos + 5, packet.size - 5) if seed % 2 else (packet.pos, 2000)
    content[start : start + length] = bytes(length) if seed % 2 else rng.randbytes(length)
    (tmp_path / "a.mp4").write_bytes(content)
    (_, facts, _), (_, true_facts, _) = (
        read(tmp_path / "a.mp4", skip_frames=True),
        read(tmp_path / "a.mp4", skip_frames=False),
    )
    assert facts == true_facts
    assert not facts.complete


def test_a_program_stream_with_few_timestamps_gives_the_same_times(films, ignore_packet_sizes):
    assert_same_but_for_skips(films["vob"])


@pytest.mark.parametrize("name", ["a.ts", "a.vob", "a.mkv"])
def test_film_with_pulldown_flags_gives_the_same_times_and_facts(tmp_path, ignore_packet_sizes, name):
    assert_same_but_for_skips(telecined(tmp_path / name, VIDEO + FILM + VIDEO))


def test_recordings_that_are_joined_or_begin_between_keyframes_give_the_same(films, tmp_path, ignore_packet_sizes):
    content = films["ts"].read_bytes()
    (tmp_path / "a.ts").write_bytes(content[188 * 300 : 188 * 1500] + content[: 188 * 900])
    assert skipped(tmp_path / "a.ts")
    assert_same_but_for_skips(tmp_path / "a.ts")


def test_an_mpeg2_frame_that_is_unlike_its_neighbours_is_decoded(tmp_path):
    frames = take(CAT, 60)
    frames[29] = take(ASTRONAUT, 1)[0]
    assert {26, 29, 32} & set(skipped(write(tmp_path / "a.ts", frames, **MPEG2))) == {26, 32}


def test_an_mpeg2_frame_stored_as_two_fields_is_decoded(films):
    def permits(data):
        rule = skipping.Mpeg2Rule(SIZE[1])
        (keyframe := av.Packet(100 * len(data))).is_keyframe = True
        rule.see(keyframe)
        return rule.permits(av.Packet(data))

    packets = shown_packets(films["mov"])
    whole = bytes(packets[skipped(films["mov"])[0]])
    field = whole[: whole.index(b"\0\0\1\5")]  # a picture header and four of the eight rows, as a field has
    assert [permits(data) for data in (whole, field, field + field)] == [True, False, False]


@pytest.mark.parametrize("damage", ["zeros", "noise"])
def test_damage_to_an_mpeg2_frame_that_would_be_skipped_is_reported(films, tmp_path, ignore_packet_sizes, damage):
    content = bytearray(films["mov"].read_bytes())
    packets = shown_packets(films["mov"])
    packet = packets[skipped(films["mov"])[10]]
    start, length = packet.pos + packet.size // 3, packet.size // 3
    content[start : start + length] = bytes(length) if damage == "zeros" else random.Random(0).randbytes(length)
    (tmp_path / "a.mov").write_bytes(content)
    assert not read(tmp_path / "a.mov", skip_frames=True)[1].complete


def test_a_damaged_frame_counts_once_though_it_stands_in_for_a_skipped_one(films, tmp_path, ignore_packet_sizes):
    content, index = bytearray(films["mov"].read_bytes()), skipped(films["mov"])[10]
    packet = shown_packets(films["mov"])[index - 1]
    content[packet.pos + packet.size // 3 : packet.pos + packet.size] = bytes(packet.size - packet.size // 3)
    (tmp_path / "a.mov").write_bytes(content)
    assert index in skipped(tmp_path / "a.mov")
    assert "in 1 place" in read(tmp_path / "a.mov", skip_frames=True)[2][0]


def test_keyframes_of_high_bit_rate_full_hd_are_those_of_a_full_decode(tmp_path):
    size = (1920, 1080)
    options = FIXED_GROUPS | {"crf": "4"}
    path = write(tmp_path / "a.mp4", take(CAT, 28, size), options=options)
    with av.open(path) as container:
        assert container.bit_rate > 0.08 * size[0] * size[1] * 25
    (keyframe,) = ingest_video(path, tmp_path / "keyframes").shots[0].keyframes
    with open_video(path) as reader:
        exact = next(frame for frame in reader if frame.index == keyframe.frame).picture.image(1280)
    exact.save(tmp_path / "exact.jpg", quality=JPEG_QUALITY)
    assert keyframe.path.read_bytes() == (tmp_path / "exact.jpg").read_bytes()


def test_only_the_network_skips_frames_and_it_can_be_told_not_to():
    choices = IngestOptions(), IngestOptions(every_frame=True), IngestOptions("adaptive")
    assert [options.skips_frames for options in choices] == [True, False, False]
