"""A deck as an EDL, OTIO and Final Cut Pro 7 XML, as other people's parsers read them."""

import io
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pycmx
import pytest

from archive.decks import Deck, Slide
from archive.errors import InvalidInput
from archive.exports import HandOff, deck_as_edl, deck_as_fcpxml, deck_as_otio
from tests.archive.exports.special_characters import KEY, TEXT
from tests.archive.exports.test_timelines import NTSC, otio
from tests.sidecars import add_video, shot

WRITERS = {"cmx_3600": deck_as_edl, "otio_json": deck_as_otio, "fcp_xml": deck_as_fcpxml}
RATE = 30000 / 1001


def read(adapter, hand_off, rate=RATE):
    options = {"rate": rate} if adapter == "cmx_3600" else {}
    return otio.adapters.read_from_string(WRITERS[adapter](hand_off).decode(), adapter, **options)


def events(hand_off):
    """Each event's source points, record out and frame code mode. pycmx passes over FCM and M2 lines."""
    text = deck_as_edl(hand_off).decode()
    parsed = pycmx.parse_cmx3600(io.StringIO(text))
    assert all(line.content.startswith("M2 ") for line in parsed.unrecognized_statements)
    modes = [re.findall(r"FCM: (\S+)", text[: event.start()])[-1] for event in re.finditer(r"(?m)^\d", text)]
    edits = [edit for event in parsed.events for edit in event.edits]
    return [(e.source_in, e.source_out, e.record_out, mode == "DROP") for e, mode in zip(edits, modes, strict=True)]


def slide(archive, key, rate, timecode, start_s, end_s, **facts):
    add_video(archive, key, [shot(seconds=120)], rate=rate, timecode=timecode, assets=False, **facts)
    archive.videos.write(key, bytes(4096))
    return Slide(key=key, start_s=start_s, end_s=end_s)


@pytest.fixture
def mixed(archive):
    slides = [
        slide(archive, "pal.mxf", "25/1", "10:00:00:00", 2.04, 4.84),
        slide(archive, "drop.mov", NTSC, "00:59:00;02", 59.0590, 61.061, audio_tracks=1),
        slide(archive, "film.mov", "24000/1001", "01:00:00:00", 100.1 + 1 / 23.976, 102.102),
        slide(archive, "non-drop.mov", NTSC, "02:00:00:00", 60.06, 61.061),
    ]
    return HandOff.of(archive, Deck(title="Mixed", slides=slides))


@pytest.mark.parametrize("adapter", WRITERS)
def test_handles_stop_at_a_videos_ends_and_drop_frame_counts_right(archive, adapter):
    spans = [(0.5005, 1.001), (60.06, 61.061), (119.119, 999)]
    slides = [slide(archive, "a.mov", NTSC, "01:00:00;00", *span, audio_tracks=1) for span in spans]
    timeline = read(adapter, HandOff.of(archive, Deck(slides=slides), handles_s=1.001))
    for track in timeline.tracks:
        ranges = [clip.source_range for clip in track]
        assert [(each.start_time.to_timecode(RATE, True), each.duration.value) for each in ranges] == [
            ("01:00:00;00", 60),
            ("01:00:59;00", 90),
            ("01:01:58;02", 56),
        ]
    assert len(timeline.audio_tracks()) == (2 if adapter == "cmx_3600" else 1)


@pytest.mark.parametrize("adapter", ["otio_json", "fcp_xml"])
def test_at_mixed_rates_each_clip_starts_on_its_own_frame_and_keeps_its_length(mixed, adapter):
    (track,) = read(adapter, mixed).video_tracks()
    rates = [clip.media_reference.available_range.duration.rate for clip in track]
    assert rates == pytest.approx([25, RATE, 24000 / 1001, RATE])
    starts = [clip.source_range.start_time.value_rescaled_to(rate) for clip, rate in zip(track, rates, strict=True)]
    assert [int(start + 1e-6) for start in starts] == [900_051, 106_094 + 1770, 86_400 + 2401, 216_000 + 1800]
    assert [clip.duration().to_seconds() for clip in track] == pytest.approx([2.8, 2.002, 1.960, 1.001], abs=1 / RATE)


def test_an_edl_of_mixed_rates_keeps_each_sources_timecode_and_records_real_time(mixed):
    assert events(mixed) == [
        ("10:00:02:01", "10:00:04:21", "01:00:02;24", False),
        ("00:59:59;02", "01:00:01;02", "01:00:04;24", True),
        ("01:01:40:01", "01:01:42:00", "01:00:06;23", False),
        ("02:01:00:00", "02:01:01:00", "01:00:07;23", False),
    ]
    (track,) = read("cmx_3600", mixed).video_tracks()
    assert [clip.duration().value for clip in track] == [84, 60, 59, 30]
    assert RATE * track[0].effects[0].time_scalar == pytest.approx(25)


def test_an_edl_at_a_whole_rate_can_hold_a_drop_frame_source(archive):
    slides = [slide(archive, "a.mov", "50/1", None, 0, 1), slide(archive, "b.mov", NTSC, "01:00:00;00", 60.06, 61.061)]
    hand_off = HandOff.of(archive, Deck(slides=slides))
    assert events(hand_off)[1] == ("01:01:00:02", "01:01:01:02", "01:00:02:00", True)
    assert read("cmx_3600", hand_off, 50).duration().value == 100


def test_the_xml_counts_clips_in_the_sequences_frames_and_links_their_sound(mixed):
    root = ElementTree.fromstring(deck_as_fcpxml(mixed))
    clips = root.findall(".//video/track/clipitem")
    assert [(clip.findtext("rate/timebase"), clip.findtext("in")) for clip in clips[:2]] == [
        ("30", "62"),
        ("30", "1770"),
    ]
    assert [clip.findtext("file/timecode/displayformat") for clip in clips] == ["NDF", "DF", "NDF", "NDF"]
    sound = [clip.get("id") for clip in root.findall(".//audio/track/clipitem")]
    links = [(link.findtext("linkclipref"), link.findtext("clipindex")) for link in clips[1].findall("link")]
    assert links == [(clips[1].get("id"), "2"), (sound[0], "1"), (sound[1], "1")]
    assert root.findtext("sequence/duration") == clips[-1].findtext("end")


@pytest.mark.parametrize("adapter", WRITERS)
def test_text_and_missing_videos_keep_their_places_and_words_forge_nothing(archive, adapter):
    words = {"heading": TEXT, "text": "one\n002  AX V C\n* LOC: \x01</comment>"}
    slides = [Slide(key=KEY, end_s=2, **words), Slide(**words), Slide(key="gone.mp4", start_s=1, end_s=4)]
    timeline = read(adapter, HandOff.of(archive, Deck(title=TEXT, slides=slides), 0, "/mnt"), 25)
    (track,) = timeline.video_tracks()
    assert [item.duration().to_seconds() for item in track] == [2, 5, 3]
    assert (timeline.name, unquote(track[0].media_reference.target_url).partition("/mnt/")[2]) == (TEXT, KEY)
    assert not hasattr(track[2].media_reference, "target_url")
    assert not read(adapter, HandOff.of(archive, Deck())).find_clips()


@pytest.mark.parametrize(
    ("folder", "url"),
    [
        ("/Volumes/Our archive #1/", "file:///Volumes/Our%20archive%20%231"),
        ("/", "file://localhost"),
        ("Z:", "file:///Z:"),
        (' "Z:\\Über\\100%\\" ', "file:///Z:/%C3%9Cber/100%25"),
        ("Z:/Archive", "file:///Z:/Archive"),
        ("\\\\nas\\media$", "file://nas/media$"),
        ("//nas/media/old tapes", "file://nas/media/old%20tapes"),
        ("file:///Volumes/My%20disk/", "file:///Volumes/My%20disk"),
        ("smb://nas/old tapes", "smb://nas/old%20tapes"),
    ],
)
def test_paths_lie_under_the_suites_mount(archive, folder, url):
    deck = Deck(slides=[slide(archive, "news/a b.mov", NTSC, None, 0, 1)])
    for adapter in WRITERS:
        (clip,) = read(adapter, HandOff.of(archive, deck, media_root=folder)).find_clips()
        root = url.replace("///", "//localhost/") if adapter == "fcp_xml" else url
        assert clip.media_reference.target_url == f"{root}/news/a%20b.mov"


@pytest.mark.parametrize("folder", ["archive", "~/archive", "Z:archive", "\\\\nas", "file://"])
def test_a_mount_must_be_a_whole_path(archive, folder):
    with pytest.raises(InvalidInput, match="whole path"):
        HandOff.of(archive, Deck(), media_root=folder)
