"""Section 4's quality of descriptions: grammatical, with a verb, and active or passive."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from captioner.analysis.language.tagging import TaggedWord
from captioner.errors import CaptionerError

PARSER = "link-parser"
INSTALL = "on Debian or Ubuntu, `apt install link-grammar link-grammar-dictionaries-en`"
MAX_WORDS, MAX_BYTES = 60, 1000  # the parser's time grows with the cube of a sentence's length
PARTICIPLES = {"VVN", "VVD", "VDN", "VHN"}  # after `be`, what the tagger takes for a past tense is a participle
FORMS_OF_GET = {"get", "gets", "getting", "got", "gotten"}


class SentenceForm(Enum):
    """The classes of sentence that section 4 counts."""

    UNGRAMMATICAL = auto()
    VERBLESS = auto()
    ACTIVE = auto()
    PASSIVE = auto()


@dataclass(frozen=True)
class SentenceStatistics:
    """The shares of sentence forms. As in the paper, each is of the sentences that the one before leaves."""

    grammatical: float | None
    has_verb: float | None  # of the grammatical
    active: float | None  # of those with a verb
    passive: float | None


def sentence_statistics(forms: Iterable[SentenceForm]) -> SentenceStatistics:
    counts = Counter(forms)
    with_verb = counts[SentenceForm.ACTIVE] + counts[SentenceForm.PASSIVE]
    grammatical = with_verb + counts[SentenceForm.VERBLESS]
    shares = [
        (grammatical, counts.total()),
        (with_verb, grammatical),
        (counts[SentenceForm.ACTIVE], with_verb),
        (counts[SentenceForm.PASSIVE], with_verb),
    ]
    return SentenceStatistics(*(part / whole if whole else None for part, whole in shares))


def sentence_form(words: Sequence[TaggedWord], is_grammatical: bool) -> SentenceForm:
    """Classify a sentence. Passive is `be` or `get` and then a past participle, unlike `a bus parked`."""
    if not is_grammatical:
        return SentenceForm.UNGRAMMATICAL
    if not any(word.is_verb for word in words):
        return SentenceForm.VERBLESS
    pairs = pairwise(word for word in words if word.tag not in {"AV0", "XX0"})  # adverbs and `not` may come between
    is_passive = any(
        (one.tag.startswith("VB") or one.text in FORMS_OF_GET) and two.tag in PARTICIPLES for one, two in pairs
    )
    return SentenceForm.PASSIVE if is_passive else SentenceForm.ACTIVE


def grammatical(sentences: Collection[str]) -> set[str]:
    """Return the sentences in which Link Grammar (Sleator and Temperley 1993) links every word as spelt."""
    lines = {sentence: _as_line(sentence) for sentence in sentences}
    parsable = {
        line for line in lines.values() if 0 < len(line.split()) <= MAX_WORDS and len(line.encode()) <= MAX_BYTES
    }
    printed = _parse(sorted(parsable))
    linked = parsable - {line for line, following in pairwise(printed) if following.startswith("+++++ error")}
    return {sentence for sentence, line in lines.items() if line in linked}


def _as_line(sentence: str) -> str:
    """Put a sentence on one line, without leading punctuation: the parser takes `!`, `%` and `*` for commands."""
    printable = "".join(character if character.isprintable() else " " for character in sentence)
    return " ".join(re.sub(r"^[\W_]+", "", printable).split())


def _parse(lines: Sequence[str]) -> list[str]:
    """Run the parser and return its output, which echoes each line, followed by an error if it can't be linked."""
    if not (program := shutil.which(PARSER)):
        raise CaptionerError(f"Link Grammar's `{PARSER}` isn't installed: {INSTALL}")
    command = [program, "en", "-batch", "-echo", "-spell=0"]
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False)
    printed = done.stdout.split("\n")
    if not set(lines) <= set(printed):
        raise CaptionerError(f"`{PARSER}` failed ({done.stderr.strip()[-200:]}). It needs its dictionary: {INSTALL}")
    return printed
