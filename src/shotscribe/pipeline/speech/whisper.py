"""Whisper on clips of up to 30 s: the language, the words, and when each was said."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from tokenizers import Tokenizer
from torch import Tensor

from ingest.sound.audio import RATE, Samples
from ingest.sound.transcript import Word
from shotscribe.pipeline.speech.alignment import STEP_S, timed_words
from shotscribe.pipeline.speech.network import Memory, Network

SURE_OF_LANGUAGE = 0.8
MOST_TOKENS_A_SECOND = 20  # fast speech in a script that takes several tokens a letter
SHORTEST_LOOP = 24  # tokens; people do say "no, no, no"
# Whisper's authors drop a clip that is unlikely to be speech and whose text is unlikely too (mean log-probability).
NO_SPEECH, UNLIKELY_TEXT = 0.6, -1.0
GIBBERISH = -1.6
STOCK_PHRASE = 6  # tokens; it is often quite sure that a noise said "Thanks for watching!"


@dataclass(frozen=True)
class Heard:
    language: str
    words: list[Word]  # timed from the start of the clip


@dataclass
class _Draft:
    """One clip's text as it is written."""

    length_s: float
    language: str
    no_speech: float
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)  # of the tokens, and then of the end mark
    queries: list[Tensor] = field(default_factory=list)  # likewise

    @property
    def is_speech(self) -> bool:
        likelihood = sum(self.log_probabilities) / len(self.log_probabilities)
        if self.no_speech > NO_SPEECH:
            return len(self.tokens) > STOCK_PHRASE and likelihood > UNLIKELY_TEXT
        return bool(self.tokens) and likelihood > GIBBERISH


def repeated_tail(tokens: Sequence[int]) -> int:
    """If the tokens end in a loop, how many of them are repeats of its first round."""
    for period in range(1, len(tokens) // 4 + 1):
        rounds = max(4, -(-SHORTEST_LOOP // period))
        if tokens[-period * rounds :] == list(tokens[-period:]) * rounds:
            return period * (rounds - 1)
    return 0


class Whisper:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.batch_size = 16 if device.type == "cuda" else 4
        self._network = Network(folder, device)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._end = self._token("endoftext")
        config, rules = self._network.config, json.loads((folder / "generation_config.json").read_bytes())
        self._languages = {name.strip("<|>"): token for name, token in (rules.get("lang_to_id") or {}).items()}
        self._barred = torch.zeros(config["vocab_size"], dtype=torch.bool, device=device)
        self._barred[rules.get("suppress_tokens") or []] = True  # such as the brackets of "[Music]"
        self._barred[self._end + 1 :] = True
        self._most_tokens = config["max_target_positions"] - 5
        last_layers = [(layer, head) for layer in (-2, -1) for head in range(config["decoder_attention_heads"])]
        self._timing_heads = rules.get("alignment_heads") or last_layers

    def hear(
        self, clips: Sequence[Samples], language: str | None, so_far: Counter[str], on_step: Callable[[], None]
    ) -> list[Heard]:
        """`so_far` gathers the languages of one video, which decide for a clip whose own is unclear."""
        heard: list[Heard] = []
        while batch := clips[len(heard) :][: self.batch_size]:
            try:
                heard += self._hear(batch, language, so_far, on_step)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
        return heard

    @torch.inference_mode()
    def _hear(
        self, clips: Sequence[Samples], language: str | None, so_far: Counter[str], on_step: Callable[[], None]
    ) -> list[Heard]:
        memory = self._network.listen(clips)
        logits, _ = self._network.step([self._token("startoftranscript")] * len(clips), memory)
        languages = [language] * len(clips) if language else self._detect(logits, clips, so_far)
        no_speech = logits.softmax(1)[:, self._token("notimestamps") - 1]  # its name varies, but not its place
        drafts = [
            _Draft(len(clip) / RATE, spoken, silent)
            for clip, spoken, silent in zip(clips, languages, no_speech.tolist(), strict=True)
        ]
        if self._languages:
            self._network.step([self._languages[name] for name in languages], memory)
            self._network.step([self._token("transcribe")] * len(clips), memory)
        keys = torch.stack([memory.sound[layer][0][:, head] for layer, head in self._timing_heads], 1)
        self._write(drafts, memory, on_step)
        return [Heard(draft.language, self._words(draft, keys[number])) for number, draft in enumerate(drafts)]

    def _token(self, name: str) -> int:
        if (token := self._tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ValueError(f"its tokenizer has no <|{name}|>")
        return token

    def _detect(self, logits: Tensor, clips: Sequence[Samples], so_far: Counter[str]) -> list[str]:
        if not self._languages:
            return ["en"] * len(clips)
        chances, best = logits[:, list(self._languages.values())].softmax(1).max(1)
        guesses = list(zip([list(self._languages)[index] for index in best.tolist()], chances.tolist(), strict=True))
        for (name, chance), clip in zip(guesses, clips, strict=True):
            so_far[name] += round(chance**2 * len(clip))
        return [name if chance > SURE_OF_LANGUAGE else so_far.most_common(1)[0][0] for name, chance in guesses]

    def _write(self, drafts: list[_Draft], memory: Memory, on_step: Callable[[], None]) -> None:
        """Greedy decoding. A clip leaves the batch when it ends."""
        tokens = [self._token("notimestamps")] * len(drafts)
        while drafts:
            logits, queries = self._network.step(tokens, memory)
            scores, best = logits.masked_fill(self._barred, -torch.inf).log_softmax(1).max(1)
            steps = zip(drafts, best.tolist(), scores.tolist(), queries, strict=True)
            going_on = [number for number, step in enumerate(steps) if self._extend(*step)]
            if len(going_on) < len(drafts):
                memory.keep(going_on)
                drafts = [drafts[number] for number in going_on]
            tokens = [draft.tokens[-1] for draft in drafts]
            on_step()

    def _extend(self, draft: _Draft, token: int, log_probability: float, queries: Tensor) -> bool:
        draft.log_probabilities.append(log_probability)
        draft.queries.append(queries)
        if token == self._end:
            return False
        draft.tokens.append(token)
        if repeated := repeated_tail(draft.tokens):
            del draft.tokens[-repeated:], draft.log_probabilities[-repeated:]
            return False
        return len(draft.tokens) < min(10 + MOST_TOKENS_A_SECOND * draft.length_s, self._most_tokens)

    def _words(self, draft: _Draft, keys: Tensor) -> list[Word]:
        if not draft.is_speech:
            return []
        asked = torch.stack(draft.queries[: len(draft.tokens) + 1])
        queries = torch.stack([asked[:, layer, head] for layer, head in self._timing_heads]).float()
        attention = (queries @ keys[:, : int(draft.length_s / STEP_S)].float().mT / keys.shape[2] ** 0.5).softmax(2)
        return timed_words(draft.tokens, attention.cpu().numpy(), self._tokenizer.decode)
