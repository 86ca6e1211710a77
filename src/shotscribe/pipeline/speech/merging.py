"""Merge the transcripts of several channels, without the lines that one channel repeats from another."""

from bisect import bisect_left
from collections.abc import Iterable
from difflib import SequenceMatcher

from ingest.sound.transcript import Line, Word

MAX_ECHO_DELAY_S = 1.0
MIN_MATCH_LENGTH = 3  # characters; shorter runs match by chance


def merge_transcripts(transcripts: Iterable[list[Line]]) -> list[Line]:
    """Return all lines in order of time. A line is dropped if an earlier transcript has most of it at that time."""
    merged: list[Line] = []
    words: list[Word] = []
    for lines in transcripts:
        new_lines = [line for line in lines if not _is_repeated(line, words)]
        merged += new_lines
        words = sorted([*words, *(word for line in new_lines for word in line.words)], key=lambda word: word.start_s)
    return sorted(merged, key=lambda line: line.start_s)


def _is_repeated(line: Line, earlier_words: list[Word]) -> bool:
    first, end = (
        bisect_left(earlier_words, time_s, key=lambda word: word.start_s)
        for time_s in (line.start_s - MAX_ECHO_DELAY_S, line.end_s + MAX_ECHO_DELAY_S)
    )
    text, earlier_text = _letters(line.words), _letters(earlier_words[first:end])
    matches = SequenceMatcher(None, text, earlier_text, autojunk=False).get_matching_blocks()
    return sum(match.size for match in matches if match.size >= min(MIN_MATCH_LENGTH, len(text))) > len(text) / 2


def _letters(words: Iterable[Word]) -> str:
    return "".join(character for word in words for character in word.text.casefold() if character.isalnum())
