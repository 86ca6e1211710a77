"""Choosing words: beam search for captions, and sampling for self-critical training.

Every tensor keeps its shape and no value is read back from a GPU, so a whole search fits in one CUDA graph.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.decoders.base import Decoder, DecoderInput
from captioner.vocabulary import END, UNKNOWN

MASKED_SCORE = -1e9  # not −∞, which would turn to NaN in a sum with a mask


class BeamSearchOutput(NamedTuple):
    """The best caption of each image in a batch."""

    words: Tensor  # [B, T], padded with END
    confidence: Tensor  # [B]: the geometric mean of the words' probabilities, END among them
    attention: Tensor  # [B, T, L]


def banned_words(decoder: Decoder, tokens: Tensor) -> Tensor:
    """Return a mask [B, K, V] of the words that may not follow `tokens` [B, K, T], which open with END."""
    is_function_word, last = decoder.is_function_word, tokens[..., -1:]
    words_left = decoder.config.max_words - (tokens.shape[-1] - 1)
    banned = tokens.new_zeros((*tokens.shape[:2], len(is_function_word)), dtype=torch.bool)
    banned = banned.scatter(2, tokens, True) & ~is_function_word  # no "a sink and a sink"
    banned = banned.scatter(2, last, True)
    if words_left <= 1:
        banned |= is_function_word if words_left else True
    banned[..., UNKNOWN].fill_(True)
    banned[..., END] = is_function_word[last[..., 0]] | (tokens.shape[-1] == 1)  # no dangling "with a"
    return banned


def next_word_scores(decoder: Decoder, output: Tensor, tokens: Tensor) -> Tensor:
    """Return log-probabilities [B, K, V]. A finished caption can only repeat END, at no cost."""
    scores = decoder.logits(output).log_softmax(dim=-1).masked_fill(banned_words(decoder, tokens), MASKED_SCORE)
    only_end = (torch.arange(scores.shape[-1], device=scores.device) != END) * MASKED_SCORE
    return torch.where(_is_finished(tokens)[..., None], only_end, scores)


def beam_search(decoder: Decoder, inputs: DecoderInput) -> BeamSearchOutput:
    """Find each image's likeliest caption, with the beam width and length limit of the decoder's config."""
    config, (images, cells) = decoder.config, inputs.saliency.shape
    encoded = decoder.encode(inputs)
    state = decoder.start(encoded, config.beam_width)
    rows = torch.arange(images, device=inputs.saliency.device)[:, None]
    tokens = rows.new_full((images, config.beam_width, 1), END)
    attention_history = inputs.saliency.new_zeros(images, config.beam_width, 0, cells)
    totals = F.pad(torch.zeros_like(rows).float(), (0, config.beam_width - 1), value=MASKED_SCORE)  # one live beam
    for _ in range(config.max_words + 1):
        output, attention, state = decoder.step(encoded, state, decoder.embed(tokens[..., -1]))
        totals, choices = (
            (totals[..., None] + next_word_scores(decoder, output, tokens)).flatten(1).topk(config.beam_width)
        )
        parents, words = choices // len(decoder.vocabulary), choices % len(decoder.vocabulary)
        state = tuple(part[rows, parents] for part in state)
        tokens = torch.cat([tokens[rows, parents], words[..., None]], dim=2)
        attention_history = torch.cat([attention_history, attention[:, :, None]], dim=2)[rows, parents]
        if tokens.is_cpu and _is_finished(tokens).all():
            break
    lengths = (tokens != END).sum(dim=2) + 1
    best = rows[:, 0], (totals / lengths**config.length_power).argmax(dim=1)
    return BeamSearchOutput(tokens[best][:, 1:], (totals / lengths)[best].exp(), attention_history[best])


def sample(decoder: Decoder, inputs: DecoderInput, count: int) -> tuple[Tensor, Tensor]:
    """Draw `count` captions for each image: their words [B, K, T] and log-probabilities [B, K], with gradients."""
    encoded = decoder.encode(inputs)
    state = decoder.start(encoded, count)
    tokens = torch.full((len(inputs.saliency), count, 1), END, device=inputs.saliency.device)
    totals = torch.zeros_like(tokens[..., 0], dtype=torch.float32)
    while not _is_finished(tokens).all() and tokens.shape[-1] <= decoder.config.max_words + 1:
        output, _, state = decoder.step(encoded, state, decoder.embed(tokens[..., -1]))
        scores = next_word_scores(decoder, output, tokens).log_softmax(dim=-1)
        words = torch.multinomial(scores.exp().flatten(0, 1), 1).view(-1, count, 1)
        totals = totals + scores.gather(2, words)[..., 0]
        tokens = torch.cat([tokens, words], dim=2)
    return tokens[..., 1:], totals


def _is_finished(tokens: Tensor) -> Tensor:
    return (tokens[..., -1] == END) & (tokens.shape[-1] > 1)
