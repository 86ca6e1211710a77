"""Writes several captions for a picture, checks them against it, and finds each word of the best in the picture."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.bridge.decoder import END, BridgeDecoder
from captioner.bridge.network import Bridge
from captioner.bridge.search import beam_search
from captioner.bridge.selection import Candidate, select_caption
from captioner.checkpoint import HeadSpec
from captioner.config import LABEL_TEMPLATE, BridgeConfig
from captioner.decoders.base import DecoderInput
from captioner.regions import word_regions
from captioner.results import Caption, Saliency
from captioner.text_encoder import TextEncoder
from captioner.vocabulary import FUNCTION_WORDS

EVIDENCE_TEMPERATURE = 0.04  # of the cosine between a word and a region
MAX_CACHED_WORDS = 20_000
# The encoder sees a colour but often not what has it, so these words are more often false than others.
COLOURS = frozenset("black blond blue brown gold gray green grey orange pink purple red tan white yellow".split())  # noqa: SIM905


class BridgeCaptioner:
    """A bridge with its language model, and the text encoder that checks its captions against the picture."""

    def __init__(self, spec: HeadSpec[BridgeConfig], bridge: Bridge, device: torch.device) -> None:
        self._config = spec.config
        self._decoder = BridgeDecoder(bridge, spec.words, device)
        self._text_encoder = TextEncoder.load(spec.backbone.source, device, allow_int8=True)
        self._mean_label, self._mean_image = bridge.label_vectors.mean(dim=0), bridge.standardise_summary.mean
        self._embeddings = dict(zip(spec.words, bridge.label_vectors, strict=True))

    @torch.inference_mode()
    def caption(self, inputs: DecoderInput, saliencies: Sequence[Saliency]) -> list[Caption]:
        """Caption a batch of pictures."""
        candidates, attention = self.candidates(inputs)
        captions = []
        for row, saliency in enumerate(saliencies):
            words, confidence = select_caption(candidates[row], self._config)
            evidence = self._evidence(words, inputs.regions[row], attention[row]).cpu().numpy()
            text, unsure = " ".join(words), confidence < self._config.min_confidence
            located = word_regions(words, evidence, saliency)
            captions.append(Caption(f"{text[:1].upper()}{text[1:]}.", confidence, located, unsure))
        return captions

    @torch.inference_mode()
    def candidates(self, inputs: DecoderInput) -> tuple[list[list[Candidate]], Tensor]:
        """Return each picture's beams with the evidence for them, and the bridge's attention [B, L]."""
        prompt, attention = self._decoder.prompt(inputs)
        beams = beam_search(self._decoder, prompt)
        tokens, token_scores = beams.tokens.flatten(0, 1).tolist(), beams.token_log_probabilities.flatten(0, 1).tolist()
        scored_words = list(map(self._decoder.scored_words, tokens, token_scores))
        sentences = [[word for word, _ in scored] for scored in scored_words]
        self._embed_new_words({word for words in sentences for word in words})
        embeddings = self._text_encoder([" ".join(words) + "." for words in sentences])
        cosines = (embeddings.unflatten(0, beams.tokens.shape[:2]) @ inputs.summary[:, :, None])[..., 0]
        scores = (beams.log_probabilities + self._config.match_weight * cosines).flatten().tolist()
        candidates: list[list[Candidate]] = [[] for _ in prompt]
        for beam, words in enumerate(sentences):
            row, vectors = beam // self._config.beam_width, self._word_vectors(words)
            columns = [
                vectors.new_tensor([score for _, score in scored_words[beam]]),
                (vectors @ F.normalize(inputs.regions[row], dim=1).T).amax(dim=1),
                vectors @ self._mean_image,
                vectors.new_tensor(range(len(words))),
                vectors.new_tensor([word in COLOURS for word in words]),
                vectors.new_ones(len(words)),
            ]
            features = torch.stack(columns, dim=1).cpu().numpy()
            candidates[row].append(Candidate(words, features, scores[beam], END in tokens[beam]))
        return candidates, attention

    def _embed_new_words(self, words: set[str]) -> None:
        if len(self._embeddings) > MAX_CACHED_WORDS:
            self._embeddings.clear()
        if new := sorted(words - self._embeddings.keys()):
            self._embeddings.update(zip(new, self._text_encoder([*map(LABEL_TEMPLATE.format, new)]), strict=True))

    def _word_vectors(self, words: Sequence[str]) -> Tensor:
        """Return what sets each word apart from an average label, as unit vectors."""
        return F.normalize(torch.stack([self._embeddings[word] for word in words]) - self._mean_label, dim=1)

    def _evidence(self, words: Sequence[str], regions: Tensor, attention: Tensor) -> Tensor:
        """Return each word's weights on the grid: where regions match it, or the bridge's attention for "a" or "of"."""
        weights = (self._word_vectors(words) @ F.normalize(regions, dim=1).T / EVIDENCE_TEMPERATURE).softmax(dim=1)
        is_function_word = torch.tensor([word in FUNCTION_WORDS for word in words], device=weights.device)
        return torch.where(is_function_word[:, None], attention, weights).view(-1, *self._config.grid)
