"""Parses a corpus's sentences: their grammatical form, their nouns, and the categories that those name."""

from collections import Counter
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from captioner.analysis.inputs.corpus import CaptionSet, Corpus
from captioner.analysis.language.corrections import MappingRow, read_corrections, write_mapping
from captioner.analysis.language.grammar import (
    SentenceForm,
    SentenceStatistics,
    grammatical,
    sentence_form,
    sentence_statistics,
)
from captioner.analysis.language.mapping import NounLink, find_nouns, map_nouns
from captioner.analysis.language.tagging import tag_sentence
from captioner.errors import CaptionerError, InputError, ModelError
from captioner.progress import with_progress
from captioner.sentences import SentenceEncoder


@dataclass(frozen=True)
class NounAnalysis:
    """Every sentence's nouns, and the mapping from nouns to object categories."""

    nouns: dict[str, list[tuple[str, str | None]]]  # each sentence's, in order, with their categories
    mapping: list[MappingRow]
    person: str | None  # what this data set calls its category of people


class SentenceParser:
    """Tags a corpus's sentences once. `notes` collects messages for the user."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.notes = corpus, list[str]()
        self._sentences = [sentence for captions in corpus.sets for sentence in _all_sentences(captions)]
        self._words = {
            sentence: tag_sentence(sentence) for sentence in with_progress(dict.fromkeys(self._sentences), "Tagging")
        }
        self._forms: dict[str, SentenceForm] = {}

    def check_grammar(self, *, required: bool) -> None:
        """Find each sentence's form. A missing parser gives a note, or an error if `required`."""
        try:
            correct = grammatical(self._words)
        except CaptionerError as error:
            if required:
                raise
            self.notes.append(f"There are no sentence statistics. {error}.")
        else:
            self._forms = {
                sentence: sentence_form(words, sentence in correct) for sentence, words in self._words.items()
            }

    def statistics(self, captions: CaptionSet) -> SentenceStatistics | None:
        return (
            sentence_statistics(self._forms[sentence] for sentence in _all_sentences(captions)) if self._forms else None
        )

    def active_only(self) -> Corpus:
        """Keep only people's grammatical, active sentences, as section 4 does."""

        def active(captions: CaptionSet) -> CaptionSet:
            kept = [
                [text for text in group if self._forms[text] is SentenceForm.ACTIVE] for group in captions.sentences
            ]
            return replace(captions, sentences=kept) if captions.kind == "human" else captions

        sets = list(map(active, self.corpus.sets))
        numbers = [n for n in range(len(self.corpus.images)) if all(captions.sentences[n] for captions in sets)]
        if not numbers:
            raise InputError("no image has a grammatical, active sentence, so --active-only leaves nothing")
        self.notes.append(
            f"Only people's grammatical, active sentences are used. {len(numbers)} of the "
            f"{len(self.corpus.images)} images have one."
        )
        return replace(self.corpus, sets=sets).select(numbers)

    def analyse_nouns(self, mapping: Path | None) -> NounAnalysis:
        """Map the nouns to categories. The CSV file `mapping` is read if it exists, or else written."""
        categories = self.corpus.categories
        corrections = read_corrections(mapping, categories) if mapping and mapping.exists() else None
        links = map_nouns(list(self._words.values()), categories, corrections or {}, self._encoder())
        nouns = {sentence: list(find_nouns(words, links)) for sentence, words in self._words.items()}
        counts = Counter(noun for sentence in self._sentences for noun in nouns[sentence])
        links = dict.fromkeys(counts, NounLink(None)) | links
        rows = [
            MappingRow(noun, links[noun].category, n, *astuple(links[noun])[1:]) for noun, n in counts.most_common()
        ]
        if mapping and corrections is None:
            write_mapping(mapping, rows)
            self.notes.append(f"Wrote {len(rows)} nouns to {mapping}. Correct their categories there, and run again.")
        elif mapping and (new := [row.noun for row in rows if row.source != "file"]):
            self.notes.append(f"{mapping} lacks {len(new)} of the nouns, such as {new[0]!r}. They are mapped afresh.")
        named = {sentence: [(noun, links[noun].category) for noun in group] for sentence, group in nouns.items()}
        return NounAnalysis(named, rows, links["person"].category)

    def _encoder(self) -> SentenceEncoder | None:
        try:
            return SentenceEncoder.load()
        except ModelError as error:
            self.notes.append(f"No synonyms are sought by likeness of meaning: {error}")
            return None


def _all_sentences(captions: CaptionSet) -> list[str]:
    return [sentence for group in captions.sentences for sentence in group]
