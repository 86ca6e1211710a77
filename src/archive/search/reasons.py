"""Explains a hit by finding the query's phrases again in the shot's texts."""

from collections.abc import Iterable
from itertools import chain

from archive.search.backend import IndexedShot, SearchPlan
from archive.search.channels import PART_CHANNELS, SPEECH, Passage, Phrase, passage_phrases, passages, tag_terms
from archive.search.documents import Document
from archive.search.results import Match
from archive.search.words import compound_parts, tokens

EXCERPT_CHARACTERS = 240
LEAD_IN_CHARACTERS = 60

Span = tuple[int, int]


def find_matches(entry: IndexedShot, plan: SearchPlan) -> list[Match]:
    """Return the texts that matched, with their spans, and the picture's similarity if that added to the score."""
    phrases: dict[str, set[Phrase]] = {}  # by their first term
    groups = [*(each.weights for each in plan.clauses), *(group for each in plan.bonuses for group in each.groups)]
    for phrase in chain.from_iterable(groups):
        phrases.setdefault(phrase[0], set()).add(phrase)
    found = (_match(entry.document, passage, phrases) for passage in passages(entry.document))
    reasons = list({(match.field, match.text): match for match in found if match}.values())
    similarities = [(each.similarity(entry.vectors), each) for each in plan.vectors if each.encoder == entry.encoder]
    counted = [similarity for similarity, each in similarities if similarity > each.floor]
    for similarity in counted or ([] if reasons else [similarity for similarity, _ in similarities]):
        reasons.append(Match(field="picture", text=f"similarity {similarity:.2f}", spans=[]))
    return reasons


def _match(document: Document, passage: Passage, phrases: dict[str, set[Phrase]]) -> Match | None:
    def has_matching_part(text: str) -> bool:
        channel = PART_CHANNELS.get(passage.channel)
        return channel is not None and not phrases.keys().isdisjoint(tag_terms(channel, compound_parts(text)))

    lines = passage_phrases(document, passage)
    if phrases.keys().isdisjoint(chain.from_iterable(lines)) and not has_matching_part(passage.text):
        return None
    text = f"{passage.text} {document.speech_after}" if passage.channel == SPEECH else passage.text
    found = list(tokens(text))
    spans = [
        (found[place].start, found[place + len(phrase) - 1 if len(line) == len(found) else -1].end)
        for line in lines
        for place, term in enumerate(line[: len(found)])
        for phrase in phrases.get(term, ())
        if line[place : place + len(phrase)] == phrase
    ]  # a line is shorter than the tokens where it joins a subject's words into one term
    own = (token for token in found if token.start < len(passage.text))
    spans += [(token.start, token.end) for token in own if has_matching_part(text[token.start : token.end])]
    spans = _merge_spans(spans)
    return _excerpt(passage.field, text[: max(len(passage.text), spans[-1][1])], spans) if spans else None


def _merge_spans(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _excerpt(field: str, text: str, spans: list[Span]) -> Match:
    """Make a match, shortening a long text to the part around its longest span. The text is cut at spaces if any."""
    if len(text) <= EXCERPT_CHARACTERS:
        return Match(field=field, text=text, spans=spans)
    first, last = max(spans, key=lambda span: span[1] - span[0])
    start = max(first - LEAD_IN_CHARACTERS, 0)
    start = start and max(text.find(" ", start, first) + 1, start)
    end = max(start + EXCERPT_CHARACTERS, last)
    if end < len(text) and (space := text.rfind(" ", last, end + 1)) >= 0:
        end = space
    before, after = "…" * (start > 0), "…" * (end < len(text))
    shift = len(before) - start
    inside = [(a + shift, b + shift) for a, b in spans if start <= a and b <= end]
    return Match(field=field, text=before + text[start:end] + after, spans=inside)
