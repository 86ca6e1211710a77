"""Cleans a model's answer into one plain sentence."""

import re

from captioner.vocabulary import FUNCTION_WORDS

MIN_WORDS = 5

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
    """Whether the answer has ended a sentence. After "3." there may yet be decimals."""
    return _first_sentence_end(answer) is not None and not re.search(r"\d\.$", answer)


def clean_sentence(answer: str, *, truncated: bool = False) -> str:
    """Keep the first sentence, drop a preamble such as "The image shows", and end with a full stop.

    `truncated` says that the model ran out of tokens, so an unfinished last clause is dropped too.
    """
    answer = answer.strip()
    if end := _first_sentence_end(answer):
        answer = answer[:end]
    elif truncated:
        answer = _drop_unfinished_clause(answer)
    sentence = " ".join(answer.split())
    if preamble := _PREAMBLE.match(sentence):
        sentence = sentence[preamble.end() :]
    sentence += '"' * (sentence.count('"') % 2)
    stop = "" if re.search(r"""[.!?]["”')]?$""", sentence) else "."
    return f"{sentence[:1].upper()}{sentence[1:]}{stop}"


def _first_sentence_end(answer: str) -> int | None:
    """Return the index after the first sentence. A stop inside quotation marks doesn't end it."""
    ends = (end.end() for end in _END.finditer(answer))
    return next((end for end in ends if answer.count('"', 0, end) % 2 == 0), None)


def _drop_unfinished_clause(answer: str) -> str:
    words = re.sub(r"(.*)(?:,| and)(?: .*|$)", r"\1", answer).split()
    if len(words) < MIN_WORDS:  # that was no clause's "and", as in "A black and white photo of…"
        words = answer.split()
    while len(words) > 1 and words[-1] in FUNCTION_WORDS:
        words.pop()
    return " ".join(words).rstrip(",;:")
