"""Loads the one captioner that the captions and concepts stages share."""

from functools import cache
from typing import TYPE_CHECKING

from captioner.errors import InputError, ModelError
from captioner.paths import expand_home
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from captioner.inference import Captioner


def own_labels(settings: Settings) -> tuple[str, ...]:
    """Return the labels of the archive's own vocabulary, or none. Raises `ModelError`."""
    if not settings.vocabulary:
        return ()
    from captioner.checkpoint import CONCEPT_HEADS, head_path
    from captioner.data.label_list import read_label_list

    if head_path(settings.model, *CONCEPT_HEADS).stem != "tagger":
        raise ModelError(f"SHOTSCRIBE_VOCABULARY needs the default model; {settings.model} has a fixed set of concepts")
    try:
        return read_label_list(expand_home(settings.vocabulary))
    except InputError as error:
        raise ModelError(f"SHOTSCRIBE_VOCABULARY: {error}") from error


def load_captioner(settings: Settings, stage: str) -> "Captioner":
    """Load the heads that `stage` and the configured stages need. Stages that need the same ones get the same copy."""
    captions, contents = (name == stage or settings.selects_stage(name) for name in ("captions", "concepts"))
    return _load(settings.model, settings.device, captions, contents, own_labels(settings) if contents else ())


@cache
def _load(model: str, device: str, captions: bool, contents: bool, labels: tuple[str, ...]) -> "Captioner":
    from captioner.inference import Captioner

    return Captioner.load(model, device, captions=captions, contents=contents, labels=labels)
