"""Choosing words: beam search for captions, and sampling for self-critical training.

Every tensor keeps its shape and no value is read back from a GPU, so a whole search fits in one CUDA graph.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.decoders.base import Decoder, View
from captioner.vocabulary import END, UNKNOWN

IMPOSSIBLE = -1e9  # not −∞, which would turn to NaN in a sum with a mask


class Sentences(NamedTuple):
    words: Tensor  # [B, T], padded with END
    confidence: Tensor  # [B]: the geometric mean of the words' probabilities, END among them
    attention: Tensor  # [B, T, L]


def forbidden(decoder: Decoder, said: Tensor) -> Tensor:
    """Which words [B, K, V] may not follow `said` [B, K, T], whose first word is the opening END."""
    is_function_word, last = decoder.is_function_word, said[..., -1:]
    words_left = decoder.config.max_words - (said.shape[-1] - 1)
    banned = said.new_zeros((*said.shape[:2], len(is_function_word)), dtype=torch.bool)
    banned = banned.scatter(2, said, True) & ~is_function_word  # no "a sink and a sink"
    banned = banned.scatter(2, last, True)
    if words_left <= 1:
        banned |= is_function_word if words_left else True
    banned[..., UNKNOWN].fill_(True)
    banned[..., END] = is_function_word[last[..., 0]] | (said.shape[-1] == 1)  # no dangling "with a"
    return banned


def next_word_scores(decoder: Decoder, output: Tensor, said: Tensor) -> Tensor:
    """Log-probabilities [B, K, V]. A finished caption can only repeat END, at no cost."""
    scores = decoder.logits(output).log_softmax(dim=-1).masked_fill(forbidden(decoder, said), IMPOSSIBLE)
    only_end = (torch.arange(scores.shape[-1], device=scores.device) != END) * IMPOSSIBLE
    return torch.where(_finished(said)[..., None], only_end, scores)


def beam_search(decoder: Decoder, view: View) -> Sentences:
    config, (images, cells) = decoder.config, view.saliency.shape
    memory = decoder.encode(view)
    state = decoder.start(memory, config.beam_width)
    rows = torch.arange(images, device=view.saliency.device)[:, None]
    said = rows.new_full((images, config.beam_width, 1), END)
    looked = view.saliency.new_zeros(images, config.beam_width, 0, cells)
    totals = F.pad(torch.zeros_like(rows).float(), (0, config.beam_width - 1), value=IMPOSSIBLE)  # one live beam
    for _ in range(config.max_words + 1):
        output, attention, state = decoder.step(memory, state, decoder.embed(said[..., -1]))
        totals, choices = (
            (totals[..., None] + next_word_scores(decoder, output, said)).flatten(1).topk(config.beam_width)
        )
        parents, words = choices // len(decoder.vocabulary), choices % len(decoder.vocabulary)
        state = tuple(part[rows, parents] for part in state)
        said = torch.cat([said[rows, parents], words[..., None]], dim=2)
        looked = torch.cat([looked, attention[:, :, None]], dim=2)[rows, parents]
        if said.is_cpu and _finished(said).all():
            break
    lengths = (said != END).sum(dim=2) + 1
    best = rows[:, 0], (totals / lengths**config.length_power).argmax(dim=1)
    return Sentences(said[best][:, 1:], (totals / lengths)[best].exp(), looked[best])


def sample(decoder: Decoder, view: View, count: int) -> tuple[Tensor, Tensor]:
    """Draws `count` captions an image: their words [B, K, T] and log-probabilities [B, K], with gradients."""
    memory = decoder.encode(view)
    state = decoder.start(memory, count)
    said = torch.full((len(view.saliency), count, 1), END, device=view.saliency.device)
    totals = torch.zeros_like(said[..., 0], dtype=torch.float32)
    while not _finished(said).all() and said.shape[-1] <= decoder.config.max_words + 1:
        output, _, state = decoder.step(memory, state, decoder.embed(said[..., -1]))
        scores = next_word_scores(decoder, output, said).log_softmax(dim=-1)
        words = torch.multinomial(scores.exp().flatten(0, 1), 1).view(-1, count, 1)
        totals = totals + scores.gather(2, words)[..., 0]
        said = torch.cat([said, words], dim=2)
    return said[..., 1:], totals


def _finished(said: Tensor) -> Tensor:
    return (said[..., -1] == END) & (said.shape[-1] > 1)
