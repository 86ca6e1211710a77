import random

import pytest

from archive import layout
from archive.stores.base import Entry
from ingest.excerpt import Outline
from shotscribe.estimate import survey
from shotscribe.estimate.forecast import forecast
from shotscribe.estimate.survey import Sample, Survey, choose_excerpts
from shotscribe.estimate.trials import Trial
from tests.clips import clip
from tests.renames import work
from tests.servers import HOST, free_ports


@pytest.fixture(autouse=True)
def _small_index(monkeypatch):
    monkeypatch.setattr("shotscribe.estimate.trials.INDEXED_SHOTS", 30)


def test_it_covers_what_is_left_writes_nothing_and_foretells_the_storage(site, shotscribe, monkeypatch):
    monkeypatch.setattr(survey, "EXCERPT_S", 2)
    site.put("done.mp4", clip(11))
    work(site)
    for key, data in {"short.mp4": clip(), "news/long.mp4": clip(95), "junk.mp4": b"junk"}.items():
        site.put(key, data)
    before = set(site.archive.annotations.list())

    (closed_port,) = free_ports(1)
    monkeypatch.setenv("SHOTSCRIBE_INDEX_URL", f"http://{HOST}:{closed_port}")  # which it must leave alone
    result = shotscribe(site, "estimate", "--json").json
    assert set(site.archive.annotations.list()) == before
    assert not list(site.scratch.iterdir())
    assert (result["videos"], result["left_out"], result["excerpts"], result["stages"]) == (3, 1, 3, ["shots"])
    assert result["footage_hours"] * 3600 == pytest.approx(4.2, abs=0.01)
    assert [each["key"] for each in result["unreadable"]] == ["junk.mp4"]
    assert 0 < result["ranges"]["machine_hours"][0] < result["machine_hours"] < result["ranges"]["machine_hours"][1]
    assert result["index_bytes"] > 0

    work(site)
    folders = (layout.ASSETS, layout.SIDECARS, layout.JOBS)
    added = sum(entry.size for entry in set(site.archive.annotations.list()) - before if entry.key.startswith(folders))
    assert result["annotation_bytes"] == pytest.approx(added, rel=0.25)


def test_it_takes_a_folder_and_counts_the_stages_that_finished_videos_lack(folder_site, shotscribe):
    folder_site.put("news/a.mp4", clip())
    folder_site.put("sport/a.mp4", clip(11))
    work(folder_site)
    assert shotscribe(folder_site, "estimate").out == "No video is left to annotate. Left out: 2 done.\n"
    ran = shotscribe(folder_site, "estimate", "videos/news", "--stages", "scenes", "--concurrency", 2)
    assert ran.out.startswith("1 video (")
    assert "at 2 videos at a time" in ran.out


def test_with_no_readable_video_it_says_so(folder_site, shotscribe):
    folder_site.put("junk.mp4", b"junk")
    ran = shotscribe(folder_site, "estimate", "--json")
    assert (ran.status, ran.out) == (1, "")
    assert "junk.mp4 is left out: the file is not in a known media format" in ran.err


# Each format's picture, its share of the videos, their usual length, their bytes a second and their cost a second.
FORMATS = {
    "mp4": (("h264", 640, 360), 0.80, 60, 100_000, 0.01),
    "mxf": (("mpeg2video", 1920, 1080), 0.17, 2000, 6_000_000, 0.1),
    "mov": (("prores", 3840, 2160), 0.03, 900, 90_000_000, 0.6),
}


def test_a_mixed_archives_true_cost_lies_in_the_range_from_a_dozen_excerpts():
    errors = []
    for seed in range(20):
        chance, videos, outlines, rates = random.Random(seed), [], {}, {}
        for number in range(3000):
            (suffix,) = chance.choices(list(FORMATS), [each[1] for each in FORMATS.values()])
            picture, _, usual_s, bytes_per_s, rate = FORMATS[suffix]
            key, length_s = f"{number}.{suffix}", usual_s * chance.lognormvariate(0, 1)
            outlines[key], rates[key] = Outline(length_s, *picture), rate * chance.lognormvariate(0, 0.3)
            videos.append(Sample(Entry(key, "", round(length_s * bytes_per_s), 0), ["shots"], 1))

        def trial(sample, length_s, rates=rates):
            return Trial(sample, length_s, 1, 1, {"shots": 0.5 + length_s * rates[sample.entry.key]}, {})

        samples = survey._draw(videos)
        for sample in samples:
            sample.outline = outlines[sample.entry.key]
        trials = [trial(each.sample, each.length_s) for each in choose_excerpts(samples)[:12]]
        low, likely, high = forecast(Survey(None, samples=samples), trial(samples[0], 0), trials, 0, 0).machine_s
        true = sum(0.5 + outline.duration_s * rates[key] for key, outline in outlines.items())
        errors.append((abs(likely / true - 1), low < true < high, high / low))
    assert sum(error for error, _, _ in errors) / len(errors) < 0.12
    assert sum(is_inside for _, is_inside, _ in errors) >= 18
    assert max(width for _, _, width in errors) < 2.5
