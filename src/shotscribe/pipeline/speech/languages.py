"""Language codes, and the identification of a text's language."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import langcodes

# Detectors confuse the languages of a group, so they count as one.
_CLOSE_LANGUAGES = ({"bs", "hr", "sr"}, {"nb", "nn", "no"}, {"id", "ms"}, {"hi", "ur"}, {"wuu", "yue", "zh"})
_WHISPER_CODES = {"jv": "jw", "nb": "no", "fil": "tl"}  # where Whisper's differ from BCP 47's


def to_whisper_code(language: str) -> str:
    return _WHISPER_CODES.get(language, language)


def from_whisper_code(code: str) -> str:
    return "jv" if code == "jw" else code


def most_probable(probabilities: Mapping[str, float]) -> str:
    return max(probabilities, key=probabilities.__getitem__)


def is_same_language(first: str, second: str) -> bool:
    """Whether two tags name one language, in any region and script, or two so close that detectors confuse them."""
    codes = {langcodes.Language.get(tag).prefer_macrolanguage().language for tag in (first, second)}
    return len(codes) == 1 or any(codes <= group for group in _CLOSE_LANGUAGES)


def relative_probability(language: str, probabilities: Mapping[str, float]) -> float:
    """Return a language's probability as a share of the most probable one's, or 1 if the detector doesn't know it."""
    matching = [probability for code, probability in probabilities.items() if is_same_language(code, language)]
    return max(matching) / max(probabilities.values()) if matching else 1.0


def text_languages(text: str) -> dict[str, float]:
    """Return the probability that a text is in each language that langid knows."""
    return dict(_text_identifier().rank(text))


@cache
def _text_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
