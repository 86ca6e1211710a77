"""CSV, WebVTT and bulk NDJSON."""

import csv
import io
import json

import av
import pytest

from archive.annotated import read_video
from archive.exports import FORMATS, IncompatibleVideos
from archive.search.documents import Document, documents
from archive.sidecar import Speech
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import add_video, edit, shot, write_sidecar


def rows(data):
    assert data.startswith(b"\xef\xbb\xbfkey,")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""), strict=True))


def cues(data):
    """As FFmpeg reads them: it drops tags and resolves entities."""
    with av.open(io.BytesIO(data), format="webvtt") as container:
        packets = [packet for packet in container.demux() if packet.size]
        texts = [packet.decode()[0].dialogue.decode() for packet in packets]
        return [(packet.pts, packet.pts + packet.duration, text) for packet, text in zip(packets, texts, strict=True)]


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "coco"])
def test_a_video_with_shots_alone_exports_and_only_webvtt_refuses_a_second(exported, name):
    assert exported(name, "bare.mp4") == exported(name, "bare.mp4") != b""
    if FORMATS[name].suffix == ".vtt":
        with pytest.raises(IncompatibleVideos, match="one key at a time"):
            exported(name, KEY, "bare.mp4")
    else:
        assert b"bare.mp4" in exported(name, KEY, "bare.mp4")


def test_a_shot_list_has_a_row_for_each_shot_and_no_formula(exported):
    first, second, _, bare, _ = rows(exported("csv", KEY, "bare.mp4"))
    assert (first["key"], bare["key"], bare["caption"]) == ("'" + KEY, "bare.mp4", "")
    found = [first[name] for name in ("caption", "corrected", "speech", "screen_text", "concepts", "scene")]
    assert found == ["A dog.", "no", "Good evening", "NEWS", "dog", "<Opening>"]
    found = [second[name] for name in ("caption", "corrected", "note", "tags")]
    assert found == ["'" + TEXT, "yes", "one\n\n* LOC: two", "'@home; Ελλάδα"]
    found = [second[name] for name in ("start_s", "end_s", "timecode_in", "timecode_out")]
    assert found == ["2.000", "5.000", "10:00:02:00", "10:00:05:00"]


def test_no_way_of_starting_a_formula_survives(archive, exported):
    starts = ["=", "+", "-", "@", " =", "\t=", "\r\n=", "\x01=", "＝"]
    add_video(archive, "a.mp4", [f"{start}SUM(A1)" for start in starts], assets=False)
    assert [row["caption"][0] for row in rows(exported("csv", "a.mp4"))] == ["'"] * len(starts)


def test_a_lecture_in_one_shot_is_cut_to_what_a_cell_holds(archive, exported):
    add_video(archive, "a.mp4", [shot(speech="x" + "🎬" * 20_000)], assets=False)
    assert rows(exported("csv", "a.mp4"))[0]["speech"] == "x" + "🎬" * 16_382 + "…"


def test_edits_of_a_replaced_video_stand_apart_in_the_shot_list(archive, exported):
    edit(archive, "bare.mp4", 0, caption="A tram.")
    add_video(archive, "bare.mp4", [shot("A ship.", seconds=9)], assets=False, version="v2")
    (row,) = rows(exported("csv", "bare.mp4"))
    assert (row["caption"], row["set_aside"]) == ("A ship.", "caption: A tram.")


def test_descriptions_and_chapters_keep_text_as_text(exported):
    assert cues(exported("descriptions", KEY)) == [(0, 2000, "A dog."), (2000, 5000, TEXT)]
    assert cues(exported("chapters", KEY)) == [(0, 5000, "<Opening>"), (5000, 7000, TEXT)]


def test_without_scenes_each_shot_is_a_chapter_and_without_speech_there_are_no_cues(exported):
    assert cues(exported("chapters", "bare.mp4")) == [(0, 2000, "Shot 1"), (2000, 4000, "Shot 2")]
    assert exported("subtitles", "bare.mp4") == b"WEBVTT\n"


def test_subtitles_are_in_order_never_empty_and_cannot_forge_a_cue(archive, exported):
    sidecar = archive.read_sidecar("bare.mp4")
    sidecar.transcript = [
        Speech(start_s=359_999.9996, end_s=360_001, text="late"),
        Speech(start_s=1, end_s=1, text="one\r\n \r\n00:09.000 --> 00:10.000\n\nNOTE two\x00"),
        Speech(start_s=2, end_s=3, text=" \n"),
    ]
    write_sidecar(archive, sidecar)
    forged = "one\n00:09.000 --> 00:10.000\nNOTE two"
    assert cues(exported("subtitles", "bare.mp4")) == [(1000, 1001, forged), (360_000_000, 360_001_000, "late")]


def test_bulk_pairs_an_action_with_the_indexs_own_document(archive, exported):
    data = exported("bulk", KEY)
    lines = data.decode("ascii").split("\n")
    expected = list(documents(read_video(archive, KEY)))
    assert [json.loads(line) for line in lines[:-1:2]] == [{"index": {"_id": each.id}} for each in expected]
    assert [Document.model_validate_json(line) for line in lines[1::2]] == expected
    assert (lines[-1], expected[1].caption) == ("", TEXT)


def test_labels_and_attributes_are_in_the_shot_list_and_bulk_documents(archive, exported):
    assert [row["labels"] for row in rows(exported("csv", KEY))[:2]] == ["", f"'{TEXT}; dusk"]
    assert json.loads(exported("bulk", KEY).splitlines()[3])["labels"] == [TEXT, "dusk"]
    attributes = {"colour": "monochrome", "motion": "pan", "size": "wide"}
    add_video(archive, "a.mp4", [shot("A dog.", unsure=True, attributes=attributes), shot()], assets=False)
    known, unknown = (list(row.items())[-4:] for row in rows(exported("csv", "a.mp4")))
    assert known == [("caption_unsure", "yes"), *attributes.items()]
    assert [value for _, value in unknown] == ["no", "", "", ""]
    assert json.loads(exported("bulk", "a.mp4").splitlines()[1]).items() >= attributes.items()


def test_machine_text_is_marked_with_its_models_and_peoples_text_is_not(archive, exported):
    sidecar = archive.read_sidecar(KEY)
    sidecar.provenance.stages["captions"].models = ["eye", "pen -->"]
    sidecar.transcript[0].origin = "subtitles"
    write_sidecar(archive, sidecar)
    first, corrected = (json.loads(line)["machine_text"] for line in exported("bulk", KEY).splitlines()[1:4:2])
    program = ["shotscribe 0.1.0"]  # for the stages that name no model
    assert first == {"scene": program, "caption": ["eye", "pen -->"], "screen_text": program, "concepts": program}
    assert "caption" not in corrected
    assert ["caption: eye, pen" in row["machine_text"] for row in rows(exported("csv", KEY))] == [True, False, False]
    track = exported("descriptions", KEY).decode()
    assert "NOTE Machine-generated by eye, pen --&gt;, except" in track
    assert "person-2\n00:00:02.000" in track
    assert b"NOTE" not in exported("subtitles", KEY)
    assert exported("edl", KEY).count(b"* CREDIT: Machine-generated by eye, pen") == 1
    clips = json.loads(exported("otio", KEY))["tracks"]["children"][0]["children"]
    assert clips[0]["metadata"]["shotscribe"]["machine_text"] == first
    speech, captions, *_ = json.loads(exported("iiif", KEY))["items"][0]["annotations"]
    assert ["creator" in each for each in speech["items"] + captions["items"]] == [False, True, False]
    assert captions["items"][0]["creator"][0] == {"type": "Software", "name": "eye"}
