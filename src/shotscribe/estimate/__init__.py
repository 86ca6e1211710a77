"""Estimates the machine time and storage that annotating an archive will take, by annotating excerpts of it.

`survey` reads the headers of a sample of the videos, `trials` times excerpts of those, and `forecast` scales up.
"""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from shotscribe.estimate.forecast import Forecast, forecast
from shotscribe.estimate.survey import Survey, choose_excerpts, survey_videos
from shotscribe.estimate.trials import Bench, Trial
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.settings import Settings

MAX_TRIALS = 40  # that give results
MAX_FAILURES = 20


@dataclass(frozen=True)
class Estimate:
    survey: Survey
    trials: list[Trial]
    forecast: Forecast | None  # None if videos are left, but no excerpt of them could be annotated
    failures: list[str]  # why excerpts, or stages of them, failed


def estimate(
    settings: Settings, location: str | None, *, limit_s: float, concurrency: int, on_progress: Callable[[str], None]
) -> Estimate:
    """Estimate what is left to do at a `location`, or else under the videos root. It writes only to scratch space.

    No excerpt is begun once they have taken `limit_s` seconds.
    """
    on_progress("reading the videos' headers")
    survey = survey_videos(settings, location)
    if not survey.videos:
        return Estimate(survey, [], Forecast.of_nothing(), [])
    trials: list[Trial] = []
    with (
        scratch_folder(settings.scratch) as scratch,
        closing(Bench(settings, survey, scratch, concurrency, on_progress)) as bench,
    ):
        deadline = None
        for excerpt in choose_excerpts(survey.samples):
            if len(trials) == MAX_TRIALS or len(bench.failures) >= MAX_FAILURES:
                break
            if trials and deadline and time.monotonic() > deadline:
                break
            if bench.fixed is None and not bench.warm_up(excerpt.sample):
                continue
            deadline = deadline or time.monotonic() + limit_s
            if trial := bench.run(excerpt):
                trials.append(trial)
        if not trials or bench.fixed is None:
            return Estimate(survey, [], None, bench.failures)
        on_progress("measuring the search index")
        rates = bench.index_bytes_per_shot(), bench.transfer_s_per_byte()
    return Estimate(survey, trials, forecast(survey, bench.fixed, trials, *rates), bench.failures)
