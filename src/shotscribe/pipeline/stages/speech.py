"""Gives a video its transcript: from a subtitle track in the spoken language, or else from Whisper."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from archive import layout, sidecar
from captioner.errors import ModelError
from captioner.hub import model_folder, read_file_sample
from captioner.paths import expand_home
from shotscribe.pipeline.base import Stage, StageContext

if TYPE_CHECKING:
    from ingest.sound.transcript import Line
    from shotscribe.pipeline.speech.whisper import Whisper

ALGORITHM_REVISION = 2  # raise by hand with any change that moves a word
MODEL_SIZES = re.compile(r"(tiny|base|small|medium)(\.en)?|large(-v2|-v3|-v3-turbo)?")


class Speech(Stage):
    name = "speech"

    @classmethod
    def needs_video(cls, previous: sidecar.Sidecar | None) -> bool:
        return previous is None or previous.video.audio_tracks + previous.video.subtitle_tracks > 0

    def fingerprint(self) -> str:
        folder = expand_home(self._model_source)
        model = _sample_weights(folder) if folder.is_dir() else self._model_source
        return layout.digest(repr((ALGORITHM_REVISION, model, self.settings.speech_language.lower())))[:16]

    def models(self) -> list[str]:
        folder = expand_home(self._model_source)
        return [folder.resolve().name if folder.is_dir() else self._model_source]

    def load(self) -> None:
        """Fetch and convert Whisper, so that a wrong setting shows at once. It is loaded when someone first speaks."""
        from shotscribe.pipeline.speech.conversion import converted_model
        from shotscribe.pipeline.speech.voice import VoiceDetector

        folder = _fetch_model(self._model_source)
        self._language = _parse_language(self.settings.speech_language, folder)
        self._detector = VoiceDetector()
        self._converted_folder = converted_model(folder, self.settings.cache)

    def run(self, context: StageContext) -> None:
        context.sidecar.transcript = self._transcript(context) if self.needs_video(context.sidecar) else []

    @property
    def _model_source(self) -> str:
        name = self.settings.speech_model
        return f"openai/whisper-{name.lower()}" if MODEL_SIZES.fullmatch(name.lower()) else name

    @cached_property
    def _whisper(self) -> "Whisper":
        from shotscribe.pipeline.speech.device import choose_speech_device
        from shotscribe.pipeline.speech.whisper import Whisper

        return Whisper(self._converted_folder, choose_speech_device(self.settings.device))

    def _transcript(self, context: StageContext) -> list[sidecar.Speech]:
        from ingest.sound.audio import AudioReader
        from ingest.sound.subtitles import read_subtitles
        from shotscribe.pipeline.speech.programme import ProgrammeSpeech
        from shotscribe.pipeline.speech.subtitles import choose_subtitles
        from shotscribe.pipeline.speech.transcriber import Transcriber

        assert context.video is not None
        video, progress = context.sidecar.video, _Progress(context.progress)
        audio = AudioReader(context.video, video.duration_s, late_streams=True, heartbeat=progress.heartbeat)
        transcriber = Transcriber(lambda: self._whisper, progress.heartbeat)
        speech = ProgrammeSpeech(audio, self._detector, transcriber, self._language, progress.report)
        tracks, warnings = (
            read_subtitles(context.video, video.duration_s, progress.heartbeat) if video.subtitle_tracks else ([], [])
        )
        if tracks and (lines := choose_subtitles(tracks, speech.spoken_language(), speech.duration_s())):
            origin = "subtitles"
        else:
            origin, lines = "speech", speech.transcribe()
            warnings += audio.warnings(audio.tracks)
        for warning in warnings:
            context.warn(warning)
        return [_to_sidecar_line(line, origin, video.duration_s) for line in lines if line.start_s < video.duration_s]


class _Progress:
    """Reports the position in the video, and nudges it during work that doesn't move it, so that no hang is assumed."""

    def __init__(self, report: Callable[[float], None]) -> None:
        self._report, self._position_s = report, 0.0

    def report(self, position_s: float) -> None:
        self._position_s = position_s
        self._report(position_s)

    def heartbeat(self) -> None:
        self.report(self._position_s + 1e-6)


def _fetch_model(source: str) -> Path:
    from shotscribe.pipeline.speech.conversion import MODEL_FILES

    try:
        folder = model_folder(source, MODEL_FILES)
    except (OSError, ValueError) as error:
        choices = "a size (tiny, base, small, medium, large-v3-turbo), a name on the hub or a folder"
        raise ModelError(f"can't fetch the speech model {source}; give {choices}: {error}") from error
    if missing := [name for name in MODEL_FILES if not (folder / name).is_file()]:
        raise ModelError(f"the speech model {source} has no {missing[0]}; it must be Whisper as transformers saves it")
    return folder


def _parse_language(setting: str, folder: Path) -> str | None:
    """Return the setting as a code that the model knows, or None to detect. EN, en-GB, en_GB and eng are all en."""
    import langcodes

    from shotscribe.pipeline.speech.languages import to_whisper_code

    if setting.lower() in ("", "auto"):
        return None
    tokens = json.loads((folder / "generation_config.json").read_bytes()).get("lang_to_id") or ["en"]
    known = sorted(token.strip("<|>") for token in tokens)
    code = langcodes.Language.get(setting).language if langcodes.tag_is_valid(setting) else None
    if not code or to_whisper_code(code) not in known:
        raise ModelError(f"SHOTSCRIBE_SPEECH_LANGUAGE is {setting!r}; give one of {', '.join(known)}")
    return code


def _sample_weights(folder: Path) -> bytes:
    try:
        return read_file_sample(folder / "model.safetensors")
    except OSError as error:
        raise ModelError(f"can't read the speech model in {folder}: {error}") from error


def _to_sidecar_line(line: "Line", origin: str, duration_s: float) -> sidecar.Speech:
    def span(start_s: float, end_s: float) -> dict[str, float]:
        return {"start_s": min(round(start_s, 3), duration_s), "end_s": min(round(end_s, 3), duration_s)}

    words = [sidecar.SpokenWord(**span(word.start_s, word.end_s), text=word.text.strip()) for word in line.words]
    return sidecar.Speech(
        **span(line.start_s, line.end_s), text=line.text, language=line.language, origin=origin, words=words
    )
