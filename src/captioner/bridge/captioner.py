"""Writes several captions for a picture, checks them against it, and finds each word of the best in the picture."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional as F

from captioner.bridge.decoder import END, BridgeDecoder
from captioner.bridge.network import Bridge
from captioner.bridge.search import Beams, beam_search
from captioner.bridge.selection import Candidate, select_caption
from captioner.checkpoint import HeadSpec
from captioner.config import LABEL_TEMPLATE, BridgeConfig
from captioner.decoders.base import DecoderInput
from captioner.graphs import GraphedFunction
from captioner.regions import word_regions
from captioner.results import Caption, Map, Saliency
from captioner.text_encoder import TextEncoder
from captioner.vocabulary import FUNCTION_WORDS

EVIDENCE_TEMPERATURE = 0.04  # of the cosine between a word and a region
MAX_CACHED_WORDS = 20_000
# The encoder sees a colour but often not what has it, so these words are more often false than others.
COLOURS = frozenset("black blond blue brown gold gray green grey orange pink purple red tan white yellow".split())  # noqa: SIM905


class BridgeCaptioner:
    """A bridge with its language model, and the text encoder that checks its captions against the picture.

    Each copy from a GPU waits for it, so a batch's results are fetched together and its words are handled in NumPy.
    """

    def __init__(self, spec: HeadSpec[BridgeConfig], bridge: Bridge, device: torch.device) -> None:
        self._config = spec.config
        self._decoder = BridgeDecoder(bridge, spec.words, device)
        self._text_encoder = TextEncoder.load(spec.backbone.source, device, allow_int8=True)
        self._mean_label, self._mean_image = bridge.label_vectors.mean(dim=0), bridge.standardise_summary.mean
        self._embeddings = dict(zip(spec.words, bridge.label_vectors, strict=True))
        self._search = GraphedFunction(partial(_search, self._decoder))

    def drop_graphs(self) -> bool:
        """Free the CUDA graphs' memory, and say whether there were any."""
        return self._search.drop_graphs()

    @torch.inference_mode()
    def caption(self, inputs: DecoderInput, saliencies: Sequence[Saliency]) -> list[Caption]:
        """Caption a batch of pictures."""
        candidates, attention = self.candidates(inputs)
        chosen = [select_caption(of_picture, self._config) for of_picture in candidates]
        matches, _ = self._match_words((words for words, _ in chosen), inputs.regions)
        captions = []
        for row, ((words, confidence), saliency) in enumerate(zip(chosen, saliencies, strict=True)):
            # A word lies where regions match it, but "a" or "of" where the bridge attends.
            weights = softmax(np.stack([matches[word][row] for word in words]) / EVIDENCE_TEMPERATURE, axis=1)
            weights[[word in FUNCTION_WORDS for word in words]] = attention[row]
            text, unsure = " ".join(words), confidence < self._config.min_confidence
            located = word_regions(words, weights.reshape(-1, *self._config.grid), saliency)
            captions.append(Caption(f"{text[:1].upper()}{text[1:]}.", confidence, located, unsure))
        return captions

    @torch.inference_mode()
    def candidates(self, inputs: DecoderInput) -> tuple[list[list[Candidate]], Map]:
        """Return each picture's beams with the evidence for them, and the bridge's attention [B, L]."""
        found = self._search(*inputs)
        beams = Beams(*(found[field] for field in Beams._fields))
        tokens, token_scores = beams.tokens.flatten(0, 1).tolist(), beams.token_log_probabilities.flatten(0, 1).tolist()
        scored_words = list(map(self._decoder.scored_words, tokens, token_scores))
        sentences = [[word for word, _ in scored] for scored in scored_words]
        matches, mean_matches = self._match_words(sentences, inputs.regions)
        embeddings = self._embed_sentences([" ".join(words) + "." for words in sentences])
        cosines = (embeddings.unflatten(0, beams.tokens.shape[:2]) @ inputs.summary[:, :, None])[..., 0]
        scores = (beams.log_probabilities + self._config.match_weight * cosines).flatten().tolist()
        candidates: list[list[Candidate]] = [[] for _ in range(len(cosines))]
        for beam, words in enumerate(sentences):
            row = beam // self._config.beam_width
            features = [
                (score, matches[word][row].max(), mean_matches[word], place, word in COLOURS, 1)
                for place, (word, score) in enumerate(scored_words[beam])
            ]
            candidates[row].append(Candidate(words, np.array(features, np.float32), scores[beam], END in tokens[beam]))
        return candidates, found["attention"].cpu().numpy()

    def _embed_sentences(self, texts: Sequence[str]) -> Tensor:
        """Embed each distinct text once: the keyframes of one scene share many."""
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        return self._text_encoder(list(places))[[places[text] for text in texts]]

    def _match_words(
        self, sentences: Iterable[Sequence[str]], regions: Tensor
    ) -> tuple[dict[str, Map], dict[str, float]]:
        """Return each word's cosines with every picture's regions, [B, L], and its cosine with an average picture."""
        words = sorted({word for sentence in sentences for word in sentence})
        self._embed_new_words(set(words))
        # What sets each word apart from an average label.
        vectors = F.normalize(torch.stack([self._embeddings[word] for word in words]) - self._mean_label, dim=1)
        matches = torch.einsum("wc,blc->wbl", vectors, F.normalize(regions, dim=2)).cpu().numpy()
        mean_matches = (vectors @ self._mean_image).tolist()
        return dict(zip(words, matches, strict=True)), dict(zip(words, mean_matches, strict=True))

    def _embed_new_words(self, words: set[str]) -> None:
        if len(self._embeddings) > MAX_CACHED_WORDS:
            self._embeddings.clear()
        if new := sorted(words - self._embeddings.keys()):
            self._embeddings.update(zip(new, self._text_encoder([*map(LABEL_TEMPLATE.format, new)]), strict=True))


def _search(decoder: BridgeDecoder, *inputs: Tensor) -> dict[str, Tensor]:
    """Map the fields of `DecoderInput` to those of `Beams`, and the bridge's `attention`."""
    prompt, attention = decoder.prompt(DecoderInput(*inputs))
    return {**beam_search(decoder, prompt)._asdict(), "attention": attention}
