"""Beam search through the language model.

An image's beams are run as one sequence, with a mask that shows each only its own past. The prompt's keys and values
are therefore stored once, and the cache is never reordered. On a GPU every search runs to its full length and
reads no value back, so that it fits in one CUDA graph.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from captioner.bridge.decoder import END, START, BridgeDecoder
from captioner.bridge.language_model import KVCache
from captioner.decoders.search import MASKED_SCORE

MIN_TOKENS = 5


class Beams(NamedTuple):
    """The captions that the search ended with."""

    tokens: Tensor  # [B, K, T], padded with END; one that was cut short has no END
    log_probabilities: Tensor  # [B, K]: the mean over each caption's tokens, its END among them
    token_log_probabilities: Tensor  # [B, K, T]


def beam_search(decoder: BridgeDecoder, prompt: Tensor) -> Beams:
    """Continue each prompt [B, P, E] with its `beam_width` likeliest captions."""
    model, config, device = decoder.language_model, decoder.bridge.config, prompt.device
    (images, length, _), width = prompt.shape, config.beam_width
    caches: list[KVCache] = [[] for _ in model.layers]
    causal = torch.ones(1, length, length, dtype=torch.bool, device=device).tril()
    hidden = model(prompt, torch.arange(length, device=device)[None], causal, caches, decoder.adapters)[:, -1:]

    rows = torch.arange(images, device=device)[:, None]
    itself = torch.eye(width, dtype=torch.bool, device=device).expand(images, -1, -1)
    visible = causal.new_ones(images, width, length)
    tokens = rows.new_full((images, width, 1), START)
    totals = F.pad(prompt.new_zeros(images, 1), (0, width - 1), value=MASKED_SCORE)  # one live beam
    running = prompt.new_zeros(images, width, 1)  # each beam's total after each of its tokens
    for step in range(config.max_tokens):
        scores = _next_token_scores(model.lm_head(hidden).float().expand(-1, width, -1), tokens)
        totals, choices = (totals[..., None] + scores).flatten(1).topk(width)
        parents, chosen = choices // scores.shape[2], choices % scores.shape[2]
        tokens = torch.cat([tokens[rows, parents], chosen[..., None]], dim=2)
        running = torch.cat([running[rows, parents], totals[..., None]], dim=2)
        if step + 1 == config.max_tokens or (not chosen.is_cuda and (chosen == END).all()):
            break
        visible = torch.cat([visible[rows, parents], itself], dim=2)
        positions = rows.new_full((1, width), length + step)
        hidden = model(model.embed_tokens(chosen), positions, visible, caches, decoder.adapters)
    return Beams(tokens[..., 1:], totals / (tokens != END).sum(dim=2), running.diff(dim=2))


def _next_token_scores(logits: Tensor, tokens: Tensor) -> Tensor:
    """Return log-probabilities [B, K, V] after `tokens` [B, K, T]. A finished caption repeats END at no cost."""
    last = tokens[..., -1:]
    repeats = torch.where(tokens[..., :-1] == last, tokens[..., 1:], START)  # no pair of tokens comes twice
    scores = logits.log_softmax(dim=2).scatter(2, F.pad(repeats, (1, 0), value=START), MASKED_SCORE)
    if tokens.shape[2] <= MIN_TOKENS:
        scores[..., END].fill_(MASKED_SCORE)
    only_end = (torch.arange(scores.shape[2], device=scores.device) != END) * MASKED_SCORE
    return torch.where(last == END, only_end, scores)
