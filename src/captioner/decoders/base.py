"""What all decoders share: how they see an image, and a word-by-word interface."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from captioner.backbones import Features
from captioner.config import Channels, DecoderConfig
from captioner.standardise import Standardise
from captioner.vocabulary import END, FUNCTION_WORDS, Vocabulary

Memory = tuple[Tensor, ...]  # of the image, each [B, ...], shared by its K captions
State = tuple[Tensor, ...]  # of each caption so far, each [B, K, width]


class View(NamedTuple):
    """An image at the decoder's resolution. Nothing in it is learned, so training makes it once."""

    regions: Tensor  # [B, L, C]
    summary: Tensor  # [B, D]
    saliency: Tensor  # [B, L], with a peak of 1


class Step(NamedTuple):
    output: Tensor  # [B, K, E]
    attention: Tensor  # [B, K, L]
    state: State


def view_of(features: Features, density: Tensor, config: DecoderConfig) -> View:
    grid = features.grid if config.inner_layers else features.last_layer
    saliency = F.adaptive_avg_pool2d(density, config.grid).flatten(1)
    regions = F.adaptive_avg_pool2d(grid, config.grid).flatten(2).mT
    return View(regions, features.summary, saliency / saliency.amax(dim=1, keepdim=True))


class Decoder(nn.Module):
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

    def encode(self, view: View) -> Memory:
        raise NotImplementedError

    def start(self, memory: Memory, captions: int) -> State:
        raise NotImplementedError

    def step(self, memory: Memory, state: State, embedded: Tensor) -> Step:
        """Reads each caption's previous word, `embedded` [B, K, E]."""
        raise NotImplementedError

    def embed(self, words: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(F.embedding(words, self.word_vectors) * self.config.embedding_width**0.5)
        return embedded

    def logits(self, output: Tensor) -> Tensor:
        """Paper A's Eq. 8. W_p is the embedding itself, which halves the weights that grow with the vocabulary."""
        return F.linear(self.output_norm(output), self.word_vectors, self.word_biases).float()

    def forward(self, view: View, words: Tensor) -> Tensor:
        """Logits [B, K, T, V] for each of `words` [B, K, T], given the ones before it."""
        memory = self.encode(view)
        state = self.start(memory, words.shape[1])
        outputs = []
        for embedded in self.embed(F.pad(words[..., :-1], (1, 0), value=END)).unbind(2):
            output, _, state = self.step(memory, state, embedded)
            outputs.append(output)
        return self.logits(torch.stack(outputs, dim=2))


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Paper A's Eq. 9–14, from the gates' weighted sums; gives the new hidden state and cell."""
    write, keep, candidate, show = gates.chunk(4, dim=-1)
    cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()  # Eq. 9–12
    return show.sigmoid() * cell.tanh(), cell  # Eq. 13, with the sigmoid and own weights that its print lacks; Eq. 14
