"""Parts of speech and singulars, by the Hanover Tagger (Wartena 2019). Tags are the British National Corpus's."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from HanTa import HanoverTagger

LONGEST_WORD = 40  # letters; the tagger is slow on long unknown words

_TOKEN = re.compile(rf"'s\b|[^\W_]{{1,{LONGEST_WORD}}}(?:-[^\W_]{{1,{LONGEST_WORD}}}){{0,2}}|[,.;:!?]")
_TAGGER = HanoverTagger.HanoverTagger(str(Path(HanoverTagger.__file__).with_name("morphmodel_en.pgz")))


@dataclass(frozen=True)
class Word:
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


def tagged(sentence: str) -> list[Word]:
    words = tokens(sentence)
    return list(map(Word, words, _TAGGER.tag_sent(words, taglevel=0)))


def plain(name: str) -> str:
    """One spelling for `Teddy-bear`, `teddy_bear` and `teddy bear`."""
    return " ".join(token for token in tokens(name) if token[0].isalnum()).replace("-", " ")


@cache
def singular(phrase: str) -> str:
    """Of a plain phrase's last word. A word that is likelier a singular, such as `bus`, stays as it is."""
    *modifiers, head = phrase.split(" ")
    readings = [tag for tag, _ in _TAGGER.tag_word(head) if tag.startswith("NN")] if head else []
    if readings[:1] == ["NN2"] or (not readings and head.endswith("s")):
        head = head[:-1] if re.search(r"[^es]s$", head) else _TAGGER.analyze(head, "NN2")[0]
    return " ".join([*modifiers, head])
