"""Joins a bridge to its language model, and converts between text and that model's tokens."""

from collections.abc import Iterable, Sequence

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from captioner.backbones.precision import reduce_precision
from captioner.bridge.language_model import LanguageModel, language_model_folder
from captioner.bridge.network import Bridge
from captioner.decoders.base import DecoderInput
from captioner.errors import ModelError
from captioner.vocabulary import tokenise

START, END = 0, 1  # places in `token_ids`
SPECIAL_TOKENS = ("<|im_start|>", ".")
TAG_SCORE_SCALE = 10


class CaptionTokenizer:
    """Splits text into the language model's tokens, in lower case and without punctuation."""

    def __init__(self, source: str) -> None:
        file = language_model_folder(source) / "tokenizer.json"
        try:
            self._tokenizer = Tokenizer.from_buffer(file.read_bytes())
        except Exception as error:  # tokenizers raises nothing more precise
            raise ModelError(f"can't read {file}: {error}") from error

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(" " + " ".join(tokenise(text)), add_special_tokens=False).ids
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._tokenizer.decode(ids)
        return text.strip()

    def token_ids(self, texts: Iterable[str], known: Sequence[int] = ()) -> list[int]:
        """Return the special tokens, the `known` ones, and then all others that `texts` use."""
        special = self._tokenizer.encode("".join(SPECIAL_TOKENS), add_special_tokens=False).ids
        return list(dict.fromkeys([*special, *known, *sorted({each for text in texts for each in self.encode(text)})]))


class BridgeDecoder:
    """A bridge and its frozen language model on one device. Tokens are numbered by their place in `token_ids`."""

    def __init__(self, bridge: Bridge, labels: Sequence[str], device: torch.device, *, training: bool = False) -> None:
        """Unless `training`, the adapters are merged into the language model, which may then run in 8 bits."""
        self.bridge, self.device = bridge.to(device), device
        source = bridge.config.language_model
        self._tokenizer, self._token_ids = CaptionTokenizer(source), bridge.token_ids.tolist()
        self._places = {token: place for place, token in enumerate(self._token_ids)}
        self._label_tokens = pad_sequence([torch.tensor(self.encode(label)) for label in labels], True).to(device)
        try:
            language_model = LanguageModel.from_folder(language_model_folder(source), self._token_ids)
        except (IndexError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"can't read the weights of the language model {source}: {error}") from error
        self.language_model = language_model.to(device)
        self.adapters = bridge.adapters if training else None
        if not training:
            self.language_model.merge(bridge.adapters)
        reduce_precision(self.language_model, device, allow_int8=not training)

    def encode(self, text: str) -> list[int]:
        return [self._places[token] for token in self._tokenizer.encode(text)]

    def decode(self, tokens: Iterable[int]) -> str:
        return self._tokenizer.decode([self._token_ids[token] for token in tokens if token != END])

    def scored_words(self, tokens: Sequence[int], scores: Sequence[float]) -> list[tuple[str, float]]:
        """Return the words that `tokens` spell, each with the sum of its tokens' `scores`."""
        totals: dict[int, float] = {}
        for length, score in enumerate(scores[: tokens.index(END) if END in tokens else None], start=1):
            place = max(len(self.decode(tokens[:length]).split()), 1)
            totals[place] = totals.get(place, 0) + score
        return list(zip(self.decode(tokens).split(), totals.values(), strict=False))

    def prompt(self, inputs: DecoderInput) -> tuple[Tensor, Tensor]:
        """Return the prompt's embeddings [B, P, E], and the bridge's mean attention over the regions [B, L].

        The prompt is the start token, as many tags as fit in `tag_tokens`, and the image tokens.
        """
        tags, cosines = self.bridge.tags(inputs.summary)
        pieces = self._label_tokens[tags]  # [B, tags, pieces], padded with START
        is_first = (torch.arange(pieces.shape[2], device=self.device) == 0).float()
        scores = torch.stack(torch.broadcast_tensors(TAG_SCORE_SCALE * cosines[..., None], is_first), dim=3)
        kept = (pieces == START).flatten(1).byte().argsort(dim=1, stable=True)[:, : self.bridge.config.tag_tokens]
        rows = torch.arange(len(tags), device=self.device)[:, None]
        embed = self.language_model.embed_tokens
        tag_tokens = embed(pieces.flatten(1)[rows, kept]) + self.bridge.from_tag_score(scores.flatten(1, 2)[rows, kept])
        image_tokens, attention = self.bridge.image_tokens(inputs)
        return torch.cat([embed(torch.full_like(rows, START)), tag_tokens, image_tokens], dim=1), attention.mean(dim=1)
