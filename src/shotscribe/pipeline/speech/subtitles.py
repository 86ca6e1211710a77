"""Choose the subtitle track that can stand for the speech: a complete one, in the language that is spoken."""

from collections.abc import Sequence
from dataclasses import replace

from ingest.sound.subtitles import SubtitleTrack
from ingest.sound.transcript import Line
from shotscribe.pipeline.speech.languages import is_same_language, most_probable, relative_probability, text_languages

MIN_SPEECH_COVERAGE = 0.25  # seconds of subtitles for each second of speech
MIN_RELATIVE_PROBABILITY = 0.01  # below this, a text rules a language out
MIN_CERTAIN_PROBABILITY = 0.9
SAMPLE_LINES = 20


def choose_subtitles(tracks: Sequence[SubtitleTrack], spoken: str | None, speech_s: float) -> list[Line]:
    """Return the lines of the best track, or none. Any language will do if `spoken` is None.

    A forced track isn't always marked, but it is far shorter than the speech and than a complete track.
    """
    candidates = [
        track
        for track in map(_with_checked_language, tracks)
        if (not spoken or _may_be_in(track, spoken))
        and sum(line.end_s - line.start_s for line in track.lines) >= MIN_SPEECH_COVERAGE * speech_s
    ]
    max_lines = max((len(track.lines) for track in candidates), default=0)
    complete = [track for track in candidates if len(track.lines) >= max_lines / 3]
    best = max(complete, key=lambda track: (bool(spoken and track.language), track.is_default), default=None)
    return [replace(line, language=best.language) for line in best.lines] if best else []


def _with_checked_language(track: SubtitleTrack) -> SubtitleTrack:
    """Replace a missing tag, or one that the text rules out, by the text's language if that is certain."""
    probabilities = _text_languages(track)
    if track.language and relative_probability(track.language, probabilities) >= MIN_RELATIVE_PROBABILITY:
        return track
    language = most_probable(probabilities)
    is_certain = probabilities[language] >= MIN_CERTAIN_PROBABILITY and language != "zxx"  # zxx is no language
    return replace(track, language=language if is_certain else None)


def _may_be_in(track: SubtitleTrack, language: str) -> bool:
    if track.language:
        return is_same_language(track.language, language)
    return relative_probability(language, _text_languages(track)) >= MIN_RELATIVE_PROBABILITY


def _text_languages(track: SubtitleTrack) -> dict[str, float]:
    sample = track.lines[:: max(len(track.lines) // SAMPLE_LINES, 1)]
    return text_languages(" ".join(line.text for line in sample))
