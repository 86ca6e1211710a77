"""A model's answer becomes one plain sentence."""

import re

from captioner.vocabulary import FUNCTION_WORDS

LEAST_WORDS = 5

# Not the stops of "St. Paul", "U.S. flag", "No. 5" or "3.5 metres".
_ABBREVIATION = r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|No|Jr|vs))(?<!\b(?:Mrs|www|WWW))"
_END = re.compile(rf"""(?:{_ABBREVIATION}\.|[!?])["”')]?(?=\s|$)|\n""")
_PREAMBLE = re.compile(
    r"(?:in (?:this|the) (?:image|picture|photo),? (?:(?:we|i|you) can see |there (?:is|are) )?"
    r"|(?:this|the) (?:image|picture|photo) (?:shows|depicts|features|is of) "
    r"|(?:this is )?an? (?:image|picture|photo|photograph) (?:of|shows|showing) "
    r"(?!.*\b(?:hangs|hung|on (?:a|the) wall)))",  # there the picture is the subject
    re.IGNORECASE,
)


def is_finished(answer: str) -> bool:
    """After "3." there may yet be decimals."""
    return _first_end(answer) is not None and not re.search(r"\d\.$", answer)


def plain_sentence(answer: str, *, cut_short: bool = False) -> str:
    """`cut_short` says that the model ran out of tokens, and so of time to finish its last clause."""
    answer = answer.strip()
    if end := _first_end(answer):
        answer = answer[:end]
    elif cut_short:
        answer = _whole_clauses(answer)
    sentence = " ".join(answer.split())
    if preamble := _PREAMBLE.match(sentence):
        sentence = sentence[preamble.end() :]
    sentence += '"' * (sentence.count('"') % 2)
    stop = "" if re.search(r"""[.!?]["”')]?$""", sentence) else "."
    return f"{sentence[:1].upper()}{sentence[1:]}{stop}"


def _first_end(answer: str) -> int | None:
    """A stop inside quotation marks belongs to the sign or title that is being read out."""
    ends = (end.end() for end in _END.finditer(answer))
    return next((end for end in ends if answer.count('"', 0, end) % 2 == 0), None)


def _whole_clauses(answer: str) -> str:
    words = re.sub(r"(.*)(?:,| and)(?: .*|$)", r"\1", answer).split()
    if len(words) < LEAST_WORDS:  # that was no clause's "and", as in "A black and white photo of…"
        words = answer.split()
    while len(words) > 1 and words[-1] in FUNCTION_WORDS:
        words.pop()
    return " ".join(words).rstrip(",;:")
