"""Parts of speech and singulars, by the Hanover Tagger (Wartena 2019). Tags are the British National Corpus's."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from HanTa import HanoverTagger

MAX_WORD_LETTERS = 40  # letters; the tagger is slow on long unknown words

_TOKEN = re.compile(rf"'s\b|[^\W_]{{1,{MAX_WORD_LETTERS}}}(?:-[^\W_]{{1,{MAX_WORD_LETTERS}}}){{0,2}}|[,.;:!?]")
_TAGGER = HanoverTagger.HanoverTagger(str(Path(HanoverTagger.__file__).with_name("morphmodel_en.pgz")))


@dataclass(frozen=True)
class TaggedWord:
    """A word and its part of speech."""

    text: str
    tag: str

    @property
    def is_noun(self) -> bool:
        return self.tag.startswith(("NN", "NP"))

    @property
    def is_adjective(self) -> bool:
        return self.tag.startswith("AJ")

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith("V")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).lower().replace("’", "'"))


def tag_sentence(sentence: str) -> list[TaggedWord]:
    """Split a sentence into lower-case words, each with its part of speech."""
    words = tokens(sentence)
    return list(map(TaggedWord, words, _TAGGER.tag_sent(words, taglevel=0)))


def normalise_phrase(name: str) -> str:
    """Return one spelling for `Teddy-bear`, `teddy_bear` and `teddy bear`."""
    return " ".join(token for token in tokens(name) if token[0].isalnum()).replace("-", " ")


@cache
def singular(phrase: str) -> str:
    """Put a normalised phrase's last word in the singular. A likely singular, such as `bus`, is kept."""
    *modifiers, head = phrase.split(" ")
    readings = [tag for tag, _ in _TAGGER.tag_word(head) if tag.startswith("NN")] if head else []
    if readings[:1] == ["NN2"] or (not readings and head.endswith("s")):
        head = head[:-1] if re.search(r"[^es]s$", head) else _TAGGER.analyze(head, "NN2")[0]
    return " ".join([*modifiers, head])
