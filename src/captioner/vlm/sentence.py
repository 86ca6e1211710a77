"""A model's answer becomes one plain sentence."""

import re

from captioner.vocabulary import FUNCTION_WORDS

# Not the stops of "St. Paul", "U.S. flag", "No. 5" or "3.5 metres".
_ABBREVIATION = r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|No|Jr|vs))(?<!\bMrs)"
_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?])["”')]?(?=\s|$)|\n""")
_PREAMBLE = re.compile(
    r"(?:in (?:this|the) (?:image|picture|photo),? (?:(?:we|i|you) can see |there (?:is|are) )?"
    r"|(?:this|the) (?:image|picture|photo) (?:shows|depicts|features|is of) "
    r"|(?:this is )?an? (?:image|picture|photo|photograph) (?:of|shows|showing) )",
    re.IGNORECASE,
)


def is_finished(tail: str) -> bool:
    """Whether an answer that ends so has reached a sentence's end. After "3." there may yet be decimals."""
    return any(end.end() == len(tail) for end in _END.finditer(tail)) and not re.search(r"\d\.$", tail)


def plain_sentence(answer: str, *, cut_short: bool = False) -> str:
    """`cut_short` says that the model ran out of tokens, and so of time to finish its last clause."""
    answer = answer.strip()
    if end := _END.search(answer):
        answer = answer[: end.end()]
    elif cut_short:
        answer = _whole_clauses(answer)
    sentence = " ".join(answer.split())
    if preamble := _PREAMBLE.match(sentence):
        sentence = sentence[preamble.end() :]
    stop = "" if re.search(r"""[.!?]["”')]?$""", sentence) else "."
    return f"{sentence[:1].upper()}{sentence[1:]}{stop}"


def _whole_clauses(answer: str) -> str:
    words = re.sub(r"(.*)(?:,| and)(?: .*|$)", r"\1", answer).split()
    while len(words) > 1 and words[-1] in FUNCTION_WORDS:
        words.pop()
    return " ".join(words).rstrip(",;:")
