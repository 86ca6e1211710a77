"""Choose the speech that belongs to a video's programme, leaving out dubs and commentary, and transcribe it."""

from collections.abc import Callable, Iterator

from ingest.sound.audio import AudioReader
from ingest.sound.transcript import Line
from shotscribe.pipeline.speech.channels import ChannelAnalysis, SpeechSource
from shotscribe.pipeline.speech.languages import is_same_language, most_probable, relative_probability
from shotscribe.pipeline.speech.merging import merge_transcripts
from shotscribe.pipeline.speech.transcriber import Transcriber
from shotscribe.pipeline.speech.voice import Utterance, VoiceDetector

MIN_DUB_OVERLAP = 0.3  # share of a source's speech that coincides with the main source's
MIN_RELATIVE_PROBABILITY = 0.1  # below this, what is heard rules a language out
MIN_SECOND_SPEAKER_PROBABILITY = 0.5  # of the main language, relative to the likeliest, in an overlapping source
MIN_HEARD_PROBABILITY = 0.5  # below this, the track's tag is believed instead


class ProgrammeSpeech:
    """The speech in one video's audio. `language` is the one that the user set, if any."""

    def __init__(
        self,
        audio: AudioReader,
        detector: VoiceDetector,
        transcriber: Transcriber,
        language: str | None,
        progress: Callable[[float], None],
    ) -> None:
        self._audio, self._detector, self._transcriber = audio, detector, transcriber
        self._language, self._progress = language, progress
        self._detected: dict[SpeechSource, dict[str, float]] = {}
        self._analysis = ChannelAnalysis(audio, detector, progress)
        sources = self._analysis.sources()
        self._sources = [source for source in sources if not self._is_commentary(source)] or sources
        self._main = self._choose_main()

    def duration_s(self) -> float:
        """Return the seconds of speech in the main source."""
        return self._analysis.speech_s(self._main) if self._main else 0.0

    def spoken_language(self) -> str | None:
        """Return the set language, else the track's tag unless another language is clearly heard. None if unknown."""
        if self._language or not self._main:
            return self._language
        probabilities = self._detect_languages(self._main)
        tag = self._language_tag(self._main)
        if max(probabilities.values(), default=0) < MIN_HEARD_PROBABILITY or (tag and self._may_be_in(self._main, tag)):
            return tag
        return most_probable(probabilities)

    def transcribe(self) -> list[Line]:
        """Transcribe each source of the programme by itself, and merge the lines."""
        if not (main := self._main):
            return []
        others = [source for source in self._sources if source != main and not self._is_dub(source, main)]
        return merge_transcripts(
            self._transcriber.transcribe(self._utterances(source), self._language) for source in [main, *others]
        )

    def _choose_main(self) -> SpeechSource | None:
        """Return the first source with a fair share of the speech, so not effects alone. A set language comes first."""
        max_speech_s = max(map(self._analysis.speech_s, self._sources), default=0)
        candidates = [source for source in self._sources if self._analysis.speech_s(source) >= max_speech_s / 4]
        if self._language and len(candidates) > 1:
            candidates = [source for source in candidates if self._may_be_in(source, self._language)] or candidates
        return candidates[0] if candidates else None

    def _is_dub(self, source: SpeechSource, main: SpeechSource) -> bool:
        """Whether a source says what the main one does in another language. People in conversation take turns."""
        tag, main_tag = self._language_tag(source), self._language_tag(main)
        if tag and main_tag and not is_same_language(tag, main_tag):
            return True
        shorter_s = min(self._analysis.speech_s(source), self._analysis.speech_s(main))
        if self._analysis.overlap_s(source, main) < MIN_DUB_OVERLAP * shorter_s:
            return False
        main_languages = self._detect_languages(main)
        if not main_languages:  # an English-only model can't tell a dub from a second speaker
            return True
        heard = self._detect_languages(source)
        return relative_probability(most_probable(main_languages), heard) < MIN_SECOND_SPEAKER_PROBABILITY

    def _may_be_in(self, source: SpeechSource, language: str) -> bool:
        return relative_probability(language, self._detect_languages(source)) >= MIN_RELATIVE_PROBABILITY

    def _detect_languages(self, source: SpeechSource) -> dict[str, float]:
        if source not in self._detected:
            speech_s = self._analysis.speech_s(source)
            self._detected[source] = self._transcriber.detect_languages(self._utterances(source), speech_s)
        return self._detected[source]

    def _utterances(self, source: SpeechSource) -> Iterator[Utterance]:
        return self._detector.utterances(source.read(self._audio, self._progress))

    def _language_tag(self, source: SpeechSource) -> str | None:
        return self._audio.tracks[source.channels[0].track].language

    def _is_commentary(self, source: SpeechSource) -> bool:
        return self._audio.tracks[source.channels[0].track].is_commentary
