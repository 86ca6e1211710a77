"""EDL and OTIO."""

import io
import json
import re
from fractions import Fraction
from urllib.parse import unquote, urlsplit

import pycmx
import pytest

from archive.annotated import AnnotatedVideo
from archive.decks import Deck, Slide
from archive.exports import HandOff, IncompatibleVideos, Links, deck_as_otio, export
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import make_sidecar, shot

otio = pytest.importorskip("opentimelineio", reason="the independent reader has no wheel for this Python")

NTSC = "30000/1001"


def written(name, *sidecars):
    return export(name, map(AnnotatedVideo.of, sidecars), Links(None))


def read_edl(data):
    parsed = pycmx.parse_cmx3600(io.StringIO(data.decode()))
    assert not list(parsed.unrecognized_statements)
    return [edit for event in parsed.events for edit in event.edits]


def fcm(data):
    return data.decode().split("\r\n")[1]


def of_frames(counts, rate, timecode=None, key="a.mp4", **facts):
    shots = [shot(seconds=count / Fraction(rate)) for count in counts]
    return make_sidecar(key, shots, rate=rate, timecode=timecode, **facts)


@pytest.mark.parametrize(
    ("rate", "start", "frames", "end"),
    [
        ("24000/1001", "01:00:00:00", 86_400, "02:00:00:00"),
        ("24/1", None, 25, "00:00:01:01"),
        ("25/1", "09:59:59:24", 1, "10:00:00:00"),
        ("25/1", "23:59:59:00", 50, "00:00:01:00"),
        (NTSC, "00:00:00:00", 1800, "00:01:00:00"),
        (NTSC, "00:00:00;00", 1800, "00:01:00;02"),
        (NTSC, "00:09:59;29", 1, "00:10:00;00"),
        (NTSC, "01:00:00;00", 107_892, "02:00:00;00"),
        (NTSC, "23:59:59;28", 3, "00:00:00;01"),
        ("2997/100", "00:59:00;02", 1798, "01:00:00;00"),
        ("30/1", "00:00:59;29", 1, "00:01:00;02"),
        ("50/1", "10:00:00:49", 51, "10:00:02:00"),
        ("60000/1001", "00:00:59;59", 1, "00:01:00;04"),
        ("60000/1001", "00:00:59:59", 1, "00:01:00:00"),
    ],
)
def test_an_event_runs_from_the_sources_timecode_to_the_frame_after_its_last(rate, start, frames, end):
    data = written("edl", of_frames([frames, 5], rate, start))
    first, second = read_edl(data)
    assert (first.source_in, first.source_out, second.source_in) == (start or "00:00:00:00", end, end)
    assert (first.record_in, first.record_out) == (f"01:00:00{end[8]}00", second.record_in)
    assert fcm(data) == ("FCM: DROP FRAME" if ";" in end else "FCM: NON-DROP FRAME")


@pytest.mark.parametrize(
    ("rate", "start", "frames", "expected"),
    [
        ("15/1", "01:00:00:07", 15, ("01:00:00:14", "01:00:01:14")),
        ("25/2", None, 26, ("00:00:00:00", "00:00:02:02")),
        ("120/1", "01:00:00:100", 120, ("01:00:00:50", "01:00:01:50")),
        ("173/10", None, 173, ("00:00:00:00", "00:00:10:00")),
        ("25/1", "01:00:00;29", 1, ("01:00:00:24", "01:00:01:00")),
    ],
)
def test_an_odd_rate_or_timecode_is_given_in_one_that_exists(rate, start, frames, expected):
    (event,) = read_edl(written("edl", of_frames([frames], rate, start)))
    assert (event.source_in, event.source_out) == expected


def test_at_a_variable_rate_times_decide_and_no_shot_is_lost():
    sidecar = of_frames([10, 1, 10], "30/1", variable_frame_rate=True)
    for each, (start_s, end_s) in zip(sidecar.shots, [(0, 7), (7, 7.004), (7.004, 9)], strict=True):
        each.start_s, each.end_s = start_s, end_s
    ends = [event.source_out for event in read_edl(written("edl", sidecar))]
    assert ends == ["00:00:07:00", "00:00:07:01", "00:00:09:00"]
    clips = otio.core.deserialize_json_from_string(written("otio", sidecar).decode()).find_clips()
    assert [clip.duration().value for clip in clips] == [210, 1, 59]


def test_event_numbers_grow_past_999():
    data = written("edl", of_frames([1] * 1001, "25/1"))
    assert [event.number for event in pycmx.parse_cmx3600(io.StringIO(data.decode())).events] == list(range(1, 1002))


def test_each_video_has_a_legal_reel_of_its_own():
    keys = ["a/Évening news 1.mxf", "b/Evening news 2.mxf", "東京.mp4", "大阪.mp4", "bl.mov", "A001.mov"]
    events = read_edl(written("edl", *(of_frames([25], "25/1", key=key) for key in keys)))
    reels = [event.source for event in events]
    assert (reels[0], reels[-1], len(set(reels) - {"BL"})) == ("EVENINGN", "A001", 6)
    assert all(re.fullmatch("[A-Z0-9_]{1,8}", reel) for reel in reels)
    assert (events[2].clip_name, events[-1].record_out) == ("東京.mp4", "01:00:06:00")


def test_two_kinds_of_timecode_share_no_edl():
    with pytest.raises(IncompatibleVideos, match=r"29\.97 fps drop-frame and b\.mp4 at 29\.97 fps\."):
        written("edl", of_frames([5], NTSC, "01:00:00;00"), of_frames([5], NTSC, key="b.mp4"))


def test_names_and_notes_forge_nothing_in_an_edl(archive, exported):
    data = exported("edl", KEY)
    assert len(read_edl(data)) == 3
    clips = list(otio.adapters.read_from_string(data.decode(), "cmx_3600", rate=25).find_clips())
    assert [(clip.duration().value, len(clip.markers)) for clip in clips] == [(50, 0), (75, 0), (50, 0)]
    assert clips[1].media_reference.target_url == archive.videos.uri(KEY)
    assert f"COMMENT: {TEXT}" in clips[1].metadata["cmx_3600"]["comments"]


def test_a_timeline_has_source_ranges_scenes_edits_and_sound_in_step(exported):
    data = exported("otio", KEY, "bare.mp4")
    picture, sound = json.loads(data)["tracks"]["children"]
    ranges = [clip["source_range"] for clip in picture["children"]]
    assert [(each["start_time"]["value"], each["duration"]["value"]) for each in ranges] == [
        *[(900_000, 50), (900_050, 75), (900_125, 50)],
        *[(0, 50), (50, 50)],
    ]
    assert [item["OTIO_SCHEMA"].split(".")[0] for item in sound["children"]] == ["Clip"] * 3 + ["Gap"] * 2
    picture, sound = otio.adapters.read_from_string(data.decode()).tracks
    assert picture.duration() == sound.duration()
    assert (picture[1].name, list(picture[1].metadata["shotscribe"]["tags"])) == (TEXT, ["@home", "Ελλάδα"])
    assert list(picture[1].metadata["shotscribe"]["labels"]) == [TEXT, "dusk"]
    assert [marker.name for clip in picture for marker in clip.markers] == ["<Opening>", TEXT]
    assert all(clip.available_range().contains(clip.source_range.start_time) for clip in picture)


def test_a_timeline_mixes_rates_runs_past_midnight_and_escapes_s3_keys():
    sidecars = of_frames([50, 25], "25/1", "23:59:59:00", key=KEY), of_frames([30], "15/1")
    (track,) = otio.adapters.read_from_string(written("otio", *sidecars).decode()).tracks
    assert (track.duration().to_seconds(), track[1].source_range.start_time.to_seconds()) == (5, 86_401)
    assert (track[2].duration().rate, unquote(urlsplit(track[0].media_reference.target_url).path)) == (15, f"/{KEY}")


def test_a_deck_becomes_clips_gaps_and_offline_clips(archive):
    slides = [
        Slide(heading="Title", text=TEXT),
        Slide(key=KEY, start_s=2, end_s=99, heading="Bus"),
        Slide(key="gone.mp4", start_s=1, end_s=3),
    ]
    timeline = otio.adapters.read_from_string(
        deck_as_otio(HandOff.of(archive, Deck(title="Lesson", slides=slides))).decode()
    )
    gap, clip, offline = timeline.tracks[0]
    assert (timeline.name, gap.markers[0].comment, clip.name) == ("Lesson", TEXT, "Bus")
    assert [item.duration().to_seconds() for item in (gap, clip, offline)] == [5, 5, 2]
    assert (clip.source_range.start_time.to_timecode(), offline.media_reference.is_missing_reference) == (
        "10:00:02:00",
        True,
    )
    assert not otio.adapters.read_from_string(deck_as_otio(HandOff.of(archive, Deck())).decode()).find_clips()
