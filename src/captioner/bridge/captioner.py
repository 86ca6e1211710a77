"""Writes several captions for a picture, keeps the one that matches it best, and finds each word in the picture."""

from collections.abc import Sequence
from itertools import dropwhile

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.bridge.decoder import END, BridgeDecoder
from captioner.bridge.network import Bridge
from captioner.bridge.search import beam_search
from captioner.checkpoint import HeadSpec
from captioner.config import LABEL_TEMPLATE, BridgeConfig
from captioner.decoders.base import DecoderInput
from captioner.regions import word_regions
from captioner.results import Caption, Saliency
from captioner.text_encoder import TextEncoder
from captioner.vocabulary import FUNCTION_WORDS

UNFINISHED_PENALTY = 10
EVIDENCE_TEMPERATURE = 0.04  # of the cosine between a word and a region
MAX_CACHED_WORDS = 20_000


class BridgeCaptioner:
    """A bridge with its language model, and the text encoder that checks its captions against the picture."""

    def __init__(self, spec: HeadSpec[BridgeConfig], bridge: Bridge, device: torch.device) -> None:
        self._config = spec.config
        self._decoder = BridgeDecoder(bridge, spec.words, device)
        self._text_encoder = TextEncoder.load(spec.backbone.source, device, allow_int8=True)
        self._word_vectors = dict(zip(spec.words, bridge.label_vectors, strict=True))

    @torch.inference_mode()
    def caption(self, inputs: DecoderInput, saliencies: Sequence[Saliency]) -> list[Caption]:
        """Caption a batch of pictures."""
        prompt, attention = self._decoder.prompt(inputs)
        beams = beam_search(self._decoder, prompt)
        candidates = [[self._sentence(tokens) for tokens in of_image] for of_image in beams.tokens.tolist()]
        vectors = self._text_encoder([text for of_image in candidates for text in of_image])
        cosines = (vectors.unflatten(0, beams.tokens.shape[:2]) @ inputs.summary[:, :, None])[..., 0]
        ranks = beams.log_probabilities + self._config.match_weight * cosines
        best = (ranks - UNFINISHED_PENALTY * (beams.tokens[..., -1] != END)).argmax(dim=1)
        rows = torch.arange(len(best), device=best.device)
        confidences = self._confidence(beams.log_probabilities[rows, best], cosines[rows, best]).tolist()
        texts = [of_image[place] for of_image, place in zip(candidates, best.tolist(), strict=True)]
        self._encode_words({word for text in texts for word in _words(text)} - FUNCTION_WORDS)
        captions = []
        for row, (text, confidence) in enumerate(zip(texts, confidences, strict=True)):
            evidence = self._evidence(_words(text), inputs.regions[row], attention[row])
            words = word_regions(_words(text), evidence.cpu().numpy(), saliencies[row])
            unsure = confidence < self._config.min_confidence
            captions.append(Caption(text[:1].upper() + text[1:], confidence, words, unsure))
        return captions

    def _sentence(self, tokens: list[int]) -> str:
        """Decode a beam. One that was cut short loses its dangling function words."""
        words = self._decoder.decode(tokens).split()
        return " ".join(reversed(list(dropwhile(FUNCTION_WORDS.__contains__, reversed(words))) or words[:1])) + "."

    def _confidence(self, log_probabilities: Tensor, cosines: Tensor) -> Tensor:
        of_probability, of_cosine, bias = self._config.confidence_weights
        return torch.sigmoid(of_probability * log_probabilities + of_cosine * cosines + bias)

    def _encode_words(self, words: set[str]) -> None:
        if len(self._word_vectors) > MAX_CACHED_WORDS:
            self._word_vectors.clear()
        if new := sorted(words - self._word_vectors.keys()):
            self._word_vectors.update(zip(new, self._text_encoder([*map(LABEL_TEMPLATE.format, new)]), strict=True))

    def _evidence(self, words: Sequence[str], regions: Tensor, attention: Tensor) -> Tensor:
        """Return each word's weights on the grid: where regions match it, or the bridge's attention for "a" or "of"."""
        mean_label = self._decoder.bridge.label_vectors.mean(dim=0)

        def weights(word: str) -> Tensor:
            if word in FUNCTION_WORDS:
                return attention
            cosines = F.normalize(regions, dim=1) @ F.normalize(self._word_vectors[word] - mean_label, dim=0)
            return (cosines / EVIDENCE_TEMPERATURE).softmax(dim=0)

        return torch.stack([weights(word) for word in words]).view(-1, *self._config.grid)


def _words(sentence: str) -> list[str]:
    return sentence.removesuffix(".").split()
