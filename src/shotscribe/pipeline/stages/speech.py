"""Gives a video its transcript: from a subtitle track if it has one, and otherwise from Whisper."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from archive import layout, sidecar
from captioner.errors import DeviceError, ModelError
from captioner.hub import model_folder, sample_of
from captioner.paths import expand_home
from shotscribe.pipeline.base import Stage, StageContext

if TYPE_CHECKING:
    from ingest.sound.audio import Second
    from ingest.sound.transcript import Line
    from shotscribe.pipeline.speech.whisper import Whisper

ALGORITHM_REVISION = 1  # raise by hand with any change that moves a word
SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v2|-v3|-v3-turbo)?")
FILES = ("generation_config.json", "tokenizer.json", "model.safetensors")
WHISPER_CODES = {"jv": "jw", "nb": "no", "fil": "tl"}  # where Whisper's differ from BCP 47's


class Speech(Stage):
    name = "speech"
    by_default = False

    @classmethod
    def needs_video(cls, previous: sidecar.Sidecar | None) -> bool:
        return previous is None or previous.video.audio_tracks + previous.video.subtitle_tracks > 0

    def fingerprint(self) -> str:
        folder = expand_home(self._source)
        model = _sample_of_weights(folder) if folder.is_dir() else self._source
        return layout.digest(repr((ALGORITHM_REVISION, model, self.settings.speech_language.lower())))[:16]

    def load(self) -> None:
        """Fetches Whisper's files, so that a wrong setting shows at once. It is loaded when someone first speaks."""
        from shotscribe.pipeline.speech.voice import VoiceDetector

        self._folder = _model_folder(self._source)
        self._language = _language(self.settings.speech_language, self._folder)
        self._detector = VoiceDetector()

    def run(self, context: StageContext) -> None:
        context.sidecar.transcript = []
        if self.needs_video(context.sidecar):
            context.sidecar.transcript = self._read(context) or self._listen(context)

    @property
    def _source(self) -> str:
        name = self.settings.speech_model
        return f"openai/whisper-{name.lower()}" if SIZES.fullmatch(name.lower()) else name

    @cached_property
    def _whisper(self) -> "Whisper":
        from captioner.devices import choose_device
        from shotscribe.pipeline.speech.whisper import Whisper

        device = choose_device(self.settings.device)
        try:
            return Whisper(self._folder, device)
        except Exception as error:  # transformers, tokenizers and safetensors each have their own
            raise ModelError(f"can't load the speech model {self._source}: {error}") from error

    def _read(self, context: StageContext) -> list[sidecar.Speech]:
        from ingest.sound.subtitles import read_subtitles

        assert context.video is not None
        video = context.sidecar.video
        if not video.subtitle_tracks:
            return []
        lines, warnings = read_subtitles(context.video, video.duration_s, self._language, context.progress)
        for warning in warnings:
            context.warn(warning)
        return [_speech(line, "subtitles", video.duration_s) for line in lines]

    def _listen(self, context: StageContext) -> list[sidecar.Speech]:
        from ingest.sound.audio import Audio
        from shotscribe.pipeline.speech.transcriber import transcribe

        position_s = 0.0

        def seconds() -> "Iterator[Second]":
            nonlocal position_s
            for second in audio.read([soundtrack] if soundtrack else []):
                context.progress(position_s := second.start_s)
                yield second

        def on_step() -> None:
            nonlocal position_s
            context.progress(position_s := position_s + 1e-6)

        assert context.video is not None
        duration_s = context.sidecar.video.duration_s
        audio = Audio(context.video, duration_s)
        soundtrack = self._detector.choose(audio, context.progress)
        language = self._language and WHISPER_CODES.get(self._language, self._language)
        try:
            lines = transcribe(self._detector.utterances(seconds()), lambda: self._whisper, language, on_step)
        except RuntimeError as error:  # torch raises nothing more precise
            if "CUDA" in str(error) or "cuDNN" in str(error):
                raise DeviceError(f"the GPU failed: {error}") from error
            raise
        for warning in audio.warnings(soundtrack):
            context.warn(warning)
        return [_speech(line, "speech", duration_s) for line in lines if line.start_s < duration_s]


def _model_folder(source: str) -> Path:
    try:
        folder = model_folder(source, FILES)
    except (OSError, ValueError) as error:
        choices = "a size (tiny, base, small, medium, large-v3-turbo), a name on the hub or a folder"
        raise ModelError(f"can't fetch the speech model {source}; give {choices}: {error}") from error
    if missing := [name for name in ("config.json", *FILES) if not (folder / name).is_file()]:
        raise ModelError(f"the speech model {source} has no {missing[0]}; it must be Whisper as transformers saves it")
    return folder


def _language(setting: str, folder: Path) -> str | None:
    """en, EN, en-GB, en_GB and eng are all en."""
    import langcodes

    if setting.lower() in ("", "auto"):
        return None
    tokens = json.loads((folder / "generation_config.json").read_bytes()).get("lang_to_id") or ["en"]
    known = sorted(token.strip("<|>") for token in tokens)
    code = langcodes.Language.get(setting).language if langcodes.tag_is_valid(setting) else None
    if not code or WHISPER_CODES.get(code, code) not in known:
        raise ModelError(f"SHOTSCRIBE_SPEECH_LANGUAGE is {setting!r}; give one of {', '.join(known)}")
    return code


def _sample_of_weights(folder: Path) -> bytes:
    try:
        return sample_of(folder / "model.safetensors")
    except OSError as error:
        raise ModelError(f"can't read the speech model in {folder}: {error}") from error


def _speech(line: "Line", origin: str, duration_s: float) -> sidecar.Speech:
    def span(start_s: float, end_s: float) -> dict[str, float]:
        return {"start_s": min(round(start_s, 3), duration_s), "end_s": min(round(end_s, 3), duration_s)}

    words = [sidecar.SpokenWord(**span(word.start_s, word.end_s), text=word.text.strip()) for word in line.words]
    language = "jv" if line.language == "jw" else line.language
    return sidecar.Speech(
        **span(line.start_s, line.end_s), text=line.text, language=language, origin=origin, words=words
    )
