"""Reads a corpus's sentences: their form, their nouns, and the categories that those name."""

from collections import Counter
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from captioner.analysis.inputs.corpus import CaptionSet, Corpus
from captioner.analysis.language.corrections import MappingRow, read_corrections, write_mapping
from captioner.analysis.language.grammar import Form, SentenceStatistics, form_of, grammatical, sentence_statistics
from captioner.analysis.language.mapping import Link, map_nouns, nouns_of
from captioner.analysis.language.tagging import tagged
from captioner.errors import CaptionerError, InputError, ModelError
from captioner.progress import tracked
from captioner.sentences import SentenceEncoder


@dataclass(frozen=True)
class Reading:
    nouns: dict[str, list[tuple[str, str | None]]]  # each sentence's, in order, with their categories
    mapping: list[MappingRow]
    person: str | None  # what this data set calls its category of people


class Reader:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.notes = corpus, list[str]()
        self._sentences = [sentence for captions in corpus.sets for sentence in _all(captions)]
        self._words = {sentence: tagged(sentence) for sentence in tracked(dict.fromkeys(self._sentences), "Tagging")}
        self._forms: dict[str, Form] = {}

    def parse(self, *, required: bool) -> None:
        try:
            correct = grammatical(self._words)
        except CaptionerError as error:
            if required:
                raise
            self.notes.append(f"There are no sentence statistics. {error}.")
        else:
            self._forms = {sentence: form_of(words, sentence in correct) for sentence, words in self._words.items()}

    def statistics(self, captions: CaptionSet) -> SentenceStatistics | None:
        return sentence_statistics(self._forms[sentence] for sentence in _all(captions)) if self._forms else None

    def active_only(self) -> Corpus:
        """Section 4 compares machines with only those of people's sentences that are grammatical and active."""

        def active(captions: CaptionSet) -> CaptionSet:
            kept = [[text for text in own if self._forms[text] is Form.ACTIVE] for own in captions.sentences]
            return replace(captions, sentences=kept) if captions.kind == "human" else captions

        sets = list(map(active, self.corpus.sets))
        numbers = [n for n in range(len(self.corpus.scenes)) if all(captions.sentences[n] for captions in sets)]
        if not numbers:
            raise InputError("no image has a grammatical, active sentence, so --active-only leaves nothing")
        self.notes.append(
            f"Only people's grammatical, active sentences are used. {len(numbers)} of the "
            f"{len(self.corpus.scenes)} images have one."
        )
        return replace(self.corpus, sets=sets).only(numbers)

    def read(self, mapping: Path | None) -> Reading:
        """`mapping` is read if it is there, and else written."""
        categories = self.corpus.categories
        corrections = read_corrections(mapping, categories) if mapping and mapping.exists() else None
        links = map_nouns(list(self._words.values()), categories, corrections or {}, self._encoder())
        nouns = {sentence: list(nouns_of(words, links)) for sentence, words in self._words.items()}
        counts = Counter(noun for sentence in self._sentences for noun in nouns[sentence])
        links = dict.fromkeys(counts, Link(None)) | links
        rows = [
            MappingRow(noun, links[noun].category, n, *astuple(links[noun])[1:]) for noun, n in counts.most_common()
        ]
        if mapping and corrections is None:
            write_mapping(mapping, rows)
            self.notes.append(f"Wrote {len(rows)} nouns to {mapping}. Correct their categories there, and run again.")
        elif mapping and (new := [row.noun for row in rows if row.source != "file"]):
            self.notes.append(f"{mapping} lacks {len(new)} of the nouns, such as {new[0]!r}. They are mapped afresh.")
        named = {sentence: [(noun, links[noun].category) for noun in own] for sentence, own in nouns.items()}
        return Reading(named, rows, links["person"].category)

    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder.load()
        except ModelError as error:
            self.notes.append(f"No synonyms are sought by likeness of meaning: {error}")
            return None


def _all(captions: CaptionSet) -> list[str]:
    return [sentence for own in captions.sentences for sentence in own]
