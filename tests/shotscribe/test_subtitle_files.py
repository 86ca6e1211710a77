"""Subtitle files beside a video, from the listing to the transcript."""

import pytest

from archive.annotated import read_video
from archive.sidecar import Speech
from archive.status import StatusScanner
from archive.timeline import main_track
from archive.transcript_edits import correct_line
from shotscribe.jobs import subtitle_files
from tests.clips import clip
from tests.inline import runner_on
from tests.renames import rename
from tests.sidecars import write_sidecar

VIDEO = clip(100)


def srt(*texts):
    return "".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(texts)).encode()


def work(site, **options):
    """Do what a worker does after one listing."""
    due = [video for video in StatusScanner(site.archive).scan() if video.is_due]
    runner = runner_on(site, site.archive, **options)
    names = {video.key: [entry.key.rpartition("/")[2] for entry in video.subtitle_files] for video in due}
    return [runner.process_if_due(key, files) for key, files in names.items()]


def speech(site, key="a.mp4"):
    return [(line.text, line.language) for line in read_video(site.archive, key).transcript]


@pytest.fixture
def annotated(folder_site):
    folder_site.put("a.mp4", VIDEO)
    work(folder_site)
    return folder_site


def test_a_file_that_arrives_changes_and_goes_costs_no_stage_and_no_download(site, monkeypatch):
    site.put("news/a.mp4", VIDEO)
    (first,) = work(site)
    fetched, fetch = [], site.archive.videos.fetch
    monkeypatch.setattr(
        site.archive.videos, "fetch", lambda entry, *more: fetched.append(entry.key) or fetch(entry, *more)
    )
    for texts in (["Guten Abend"], ["Guten Morgen", "Das Wetter"], []):
        site.put("news/a.de.SRT", srt(*texts))
        if not texts:
            site.archive.videos.delete("news/a.de.SRT")
        assert site.states() == {"waiting": 1}
        assert [video.state for video in StatusScanner(site.archive).scan("news/a.mp4")] == ["waiting"]
        (outcome,) = work(site, models=object())
        assert (outcome.kind, outcome.sidecar.shots) == ("done", first.sidecar.shots)
        assert (speech(site, "news/a.mp4"), site.states()) == ([(text, "de") for text in texts], {"done": 1})
    assert fetched == ["news/a.de.SRT"] * 2
    site.check()


def test_a_video_without_subtitle_files_costs_no_request(folder_site, monkeypatch):
    folder_site.put("a.mp4", VIDEO)
    videos, asked = folder_site.archive.videos, set()
    stat, listing = videos.stat, videos.list
    monkeypatch.setattr(videos, "stat", lambda key: asked.add(key) or stat(key))
    monkeypatch.setattr(videos, "list", lambda prefix, skip: asked.add(prefix) or listing(prefix, skip=skip))
    assert [outcome.kind for outcome in work(folder_site)] == ["done"]
    assert asked == {"", "a.mp4"}


def test_annotate_reads_them_for_a_lone_file_and_a_folder(folder_site, shotscribe):
    folder_site.put("a.mp4", VIDEO)
    folder_site.put("a.mp4.srt", srt("Hello"))
    videos = folder_site.archive.videos.root
    assert shotscribe(folder_site, "annotate", videos / "a.mp4", "--json").json["done"][0]["stages"] == ["shots"]
    assert (speech(folder_site), folder_site.states()) == ([("Hello", None)], {"done": 1})
    folder_site.put("a.mp4.srt", srt("Goodbye"))
    assert shotscribe(folder_site, "annotate", videos, "--json").json["done"][0]["stages"] == []
    assert shotscribe(folder_site, "annotate", videos).status == 0
    assert shotscribe(folder_site, "search", "goodbye", "--json").json["hits"][0]["key"] == "a.mp4"
    feed = shotscribe(folder_site, "changes", "--json").json
    assert ([change["kind"] for change in feed["changes"]], feed["cursor"]) == (["annotated"] * 2, 2)
    assert "annotated   a.mp4" in shotscribe(folder_site, "changes", "--cursor", 1).out


def test_lines_and_their_corrections_outlast_a_new_run_of_the_stages(annotated, shotscribe):
    annotated.put("a.srt", srt("Mister Gorbachoff"))
    work(annotated)
    correct_line(
        annotated.archive,
        "a.mp4",
        0,
        "Mr Gorbachev",
        seen=read_video(annotated.archive, "a.mp4").transcript[0].revision,
    )
    assert shotscribe(annotated, "reannotate", "--force").status == 0
    assert (speech(annotated), annotated.states()) == ([("Mr Gorbachev", None)], {"done": 1})


@pytest.mark.parametrize(("data", "cause"), [(b"oops", "it holds no subtitles"), (b"x" * 101, "it is over")])
def test_a_bad_file_gives_a_warning_and_keeps_its_earlier_lines(annotated, monkeypatch, data, cause):
    monkeypatch.setattr(subtitle_files, "MAX_FILE_BYTES", 100)
    annotated.put("a.srt", srt("Hello"))
    work(annotated)
    annotated.put("a.srt", data)
    annotated.put("a.vtt", data)
    first, second = work(annotated)[0].sidecar.warnings
    assert first.startswith(f"subtitle file a.srt: its earlier lines stay, as {cause}")
    assert second.startswith(f"subtitle file a.vtt: not used, as {cause}")
    assert (speech(annotated), annotated.states()) == ([("Hello", None)], {"done": 1})
    annotated.put("a.srt", srt("Mended"))
    annotated.archive.videos.delete("a.vtt")
    assert work(annotated)[0].sidecar.warnings == []


def test_each_language_is_kept_once(annotated):
    annotated.put("a.en.srt", srt("Good evening", "The news"))
    annotated.put("a.srt", srt("Good evening"))
    annotated.put("a.de.srt", srt("Guten Abend", "Die Nachrichten"))
    assert work(annotated)[0].sidecar.warnings == ["subtitle file a.srt: not used, as a.en.srt is in the same language"]
    video = read_video(annotated.archive, "a.mp4")
    assert video.shots[0].speech == "Guten Abend Die Nachrichten Good evening The news"
    assert [line.text for line in main_track(video.transcript)] == ["Guten Abend", "Die Nachrichten"]


def test_heard_speech_stays_beside_a_translation_and_comes_back(annotated):
    sidecar = annotated.archive.read_sidecar("a.mp4")
    sidecar.transcript = [Speech(start_s=1, end_s=2, text="Good evenin", language="en")]
    write_sidecar(annotated.archive, sidecar)
    annotated.put("a.de.srt", srt("Guten Abend"))
    work(annotated)
    assert speech(annotated) == [("Guten Abend", "de"), ("Good evenin", "en")]
    annotated.put("a.en-GB.srt", srt("Good evening"))
    work(annotated)
    assert sorted(speech(annotated)) == [("Good evening", "en-GB"), ("Guten Abend", "de")]
    for name in ("a.de.srt", "a.en-GB.srt"):
        annotated.archive.videos.delete(name)
    assert work(annotated)[0].sidecar.transcript == sidecar.transcript


def test_a_file_goes_over_to_the_video_that_has_its_very_name(annotated):
    annotated.put("a.de.srt", srt("Guten Abend"))
    work(annotated)
    annotated.put("a.de.mp4", clip(50))
    work(annotated)
    assert (speech(annotated), speech(annotated, "a.de.mp4")) == ([], [("Guten Abend", None)])
    assert annotated.states() == {"done": 2}


def test_a_file_does_not_wake_a_failed_or_erased_video(annotated):
    annotated.put("junk.mp4", b"junk")
    work(annotated)
    annotated.archive.jobs.update("a.mp4", lambda job: job.as_erased())
    annotated.put("a.srt", srt("Hello"))
    annotated.put("junk.srt", srt("Hello"))
    assert annotated.states() == {"erased": 1, "failed": 1}


def test_a_renamed_video_keeps_its_corrections(annotated):
    annotated.put("a.srt", srt("Mister Gorbachoff"))
    work(annotated)
    seen = read_video(annotated.archive, "a.mp4").transcript[0].revision
    correct_line(annotated.archive, "a.mp4", 0, "Mr Gorbachev", seen=seen)
    for path in annotated.archive.videos.root.glob("a.*"):
        path.rename(path.with_stem("b"))
    (outcome,) = work(annotated)
    assert (outcome.stages_run, [line.file for line in outcome.sidecar.transcript]) == ([], ["b.srt"])
    assert speech(annotated, "b.mp4") == [("Mr Gorbachev", None)]


def test_a_video_renamed_without_its_subtitle_file_keeps_the_lines_until_it_has_another(annotated, shotscribe):
    annotated.put("a.de.srt", srt("Guten Abend"))
    work(annotated)
    for key, new_key in (("a.mp4", "news/a.mp4"), ("news/a.mp4", "b.mp4")):
        rename(annotated, key, new_key)
        work(annotated)
    assert shotscribe(annotated, "reannotate", "--force").status == 0
    (line,) = annotated.archive.read_sidecar("b.mp4").transcript
    assert (line.text, line.file) == ("Guten Abend", annotated.archive.videos.uri("a.de.srt"))
    annotated.put("b.srt", srt("Hello"))
    work(annotated)
    assert speech(annotated, "b.mp4") == [("Hello", None)]
