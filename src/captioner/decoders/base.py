"""The input and the word-by-word interface that all decoders share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import BridgeConfig, Channels, DecoderConfig
from captioner.pooling import average_pool
from captioner.standardise import Standardise
from captioner.vocabulary import END, FUNCTION_WORDS, Vocabulary

EncodedImage = tuple[Tensor, ...]  # of the image, each [B, ...], shared by its K captions
LstmState = tuple[Tensor, ...]  # of each caption so far, each [B, K, width]


class DecoderInput(NamedTuple):
    """An image's features and saliency on the decoder's grid. Nothing in it is learned, so training caches it."""

    regions: Tensor  # [B, L, C]
    summary: Tensor  # [B, D]
    saliency: Tensor  # [B, L], with a peak of 1


class StepOutput(NamedTuple):
    """The result of one decoding step."""

    output: Tensor  # [B, K, E]
    attention: Tensor  # [B, K, L]
    state: LstmState


def make_decoder_input(features: Features, density: Tensor, config: DecoderConfig | BridgeConfig) -> DecoderInput:
    """Pool a backbone's features and a saliency density to the decoder's grid."""
    grid = features.grid if config.inner_layers else features.last_layer
    saliency = average_pool(density, config.grid).flatten(1)
    regions = average_pool(grid, config.grid).flatten(2).mT
    return DecoderInput(regions, features.summary, saliency / saliency.amax(dim=1, keepdim=True))


class Decoder(nn.Module):
    """The base class of caption decoders. Subclasses implement `encode`, `start` and `step`."""

    is_function_word: Tensor

    def __init__(self, config: DecoderConfig, channels: Channels, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.region_width = channels.grid if config.inner_layers else channels.summary
        self.standardise_regions = Standardise(self.region_width)
        self.standardise_summary = Standardise(channels.summary)
        self.dropout = nn.Dropout(config.dropout)
        self.word_vectors = nn.Parameter(torch.randn(len(vocabulary), config.embedding_width) * 0.05)
        self.word_biases = nn.Parameter(torch.zeros(len(vocabulary)))
        self.output_norm = nn.LayerNorm(config.embedding_width)
        is_function_word = torch.tensor([word in FUNCTION_WORDS for word in vocabulary.words])
        self.register_buffer("is_function_word", is_function_word, persistent=False)

    def encode(self, inputs: DecoderInput) -> EncodedImage:
        """Compute what depends only on the image, once for all steps."""
        raise NotImplementedError

    def start(self, encoded: EncodedImage, captions: int) -> LstmState:
        """Return the initial state of this many captions for each image."""
        raise NotImplementedError

    def step(self, encoded: EncodedImage, state: LstmState, embedded: Tensor) -> StepOutput:
        """Advance by one word. `embedded`, [B, K, E], is each caption's previous word."""
        raise NotImplementedError

    def embed(self, words: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(F.embedding(words, self.word_vectors) * self.config.embedding_width**0.5)
        return embedded

    def logits(self, output: Tensor) -> Tensor:
        """Score each word (Paper A's Eq. 8).

        W_p is the embedding itself, which halves the weights that grow with the vocabulary.
        """
        return F.linear(self.output_norm(output), self.word_vectors, self.word_biases).float()

    def forward(self, inputs: DecoderInput, words: Tensor) -> Tensor:
        """Return logits [B, K, T, V] for each of `words` [B, K, T], given the ones before it."""
        encoded = self.encode(inputs)
        state = self.start(encoded, words.shape[1])
        outputs = []
        for embedded in self.embed(F.pad(words[..., :-1], (1, 0), value=END)).unbind(2):
            output, _, state = self.step(encoded, state, embedded)
            outputs.append(output)
        return self.logits(torch.stack(outputs, dim=2))


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the new hidden state and cell from the gates' weighted sums (Paper A's Eq. 9–14)."""
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
    cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()  # Eq. 9–12
    return (
        output_gate.sigmoid() * cell.tanh(),
        cell,
    )  # Eq. 13, with the sigmoid and own weights that its print lacks; Eq. 14
