"""Whisper's network (Radford et al. 2022), run straight from the weights that transformers saves.

transformers takes longer to import than this takes to hear a minute of speech, and its `generate` can neither drop a
clip that has ended nor time words without keeping every attention map.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ingest.sound.audio import RATE, Samples

WINDOW_S = 30
_FFT, _HOP = 400, 160


@dataclass
class Memory:
    """Each decoder layer's keys and values, [clips, heads, length, width], of the sound and of the text so far."""

    sound: list[tuple[Tensor, Tensor]]
    text: list[tuple[Tensor, Tensor]]

    def keep(self, clips: list[int]) -> None:
        for layers in self.sound, self.text:
            for layer, (keys, values) in enumerate(layers):
                layers[layer] = keys[clips], values[clips]


class Network:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.config = json.loads((folder / "config.json").read_bytes())
        self.device, self._dtype = device, torch.float16 if device.type == "cuda" else torch.float32
        stored = load_file(folder / "model.safetensors")
        self._weights = {name.removeprefix("model."): each.to(device, self._dtype) for name, each in stored.items()}
        self._head_width = self.config["d_model"] // self.config["decoder_attention_heads"]
        self._mel_filters = _mel_filters(self.config["num_mel_bins"]).to(device)

    def listen(self, clips: Sequence[Samples]) -> Memory:
        # On a CPU a batch is no faster to encode, and takes more memory.
        spectra = torch.stack([self._spectrum(clip) for clip in clips])
        encoded = torch.cat([self._encode(part) for part in spectra.split(1 if spectra.is_cpu else len(clips))])
        names = [f"decoder.layers.{layer}.encoder_attn" for layer in range(self.config["decoder_layers"])]
        sound = [self._keys_and_values(name, encoded) for name in names]
        return Memory(sound, [(keys[:, :, :0], values[:, :, :0]) for keys, values in sound])

    def step(self, tokens: list[int], memory: Memory) -> tuple[Tensor, Tensor]:
        """Feeds each clip a token. Gives the next one's logits, and the queries [clips, layers, heads, width]."""
        embeddings = self._weights["decoder.embed_tokens.weight"]
        position = self._weights["decoder.embed_positions.weight"][memory.text[0][0].shape[2]]
        x = (embeddings[tokens] + position)[:, None]
        asked = []
        for layer, (past_keys, past_values) in enumerate(memory.text):
            name = f"decoder.layers.{layer}"
            normed = self._norm(f"{name}.self_attn_layer_norm", x)
            keys, values = self._keys_and_values(f"{name}.self_attn", normed)
            memory.text[layer] = torch.cat([past_keys, keys], 2), torch.cat([past_values, values], 2)
            queries = self._heads(f"{name}.self_attn.q_proj", normed)
            x = x + self._attend(f"{name}.self_attn", queries, *memory.text[layer])
            queries = self._heads(f"{name}.encoder_attn.q_proj", self._norm(f"{name}.encoder_attn_layer_norm", x))
            x = x + self._attend(f"{name}.encoder_attn", queries, *memory.sound[layer])
            x = x + self._feed_forward(name, x)
            asked.append(queries[:, :, 0])
        return functional.linear(self._norm("decoder.layer_norm", x[:, 0]), embeddings).float(), torch.stack(asked, 1)

    def _spectrum(self, clip: Samples) -> Tensor:
        padded = functional.pad(torch.from_numpy(clip).to(self.device), (0, WINDOW_S * RATE - len(clip)))
        waves = torch.stft(padded, _FFT, _HOP, window=torch.hann_window(_FFT, device=self.device), return_complex=True)
        levels = (self._mel_filters @ waves[:, :-1].abs().square()).clamp(min=1e-10).log10()
        return (levels.clamp(min=levels.max() - 8) / 4 + 1).to(self._dtype)

    def _encode(self, x: Tensor) -> Tensor:
        for name, stride in ("encoder.conv1", 1), ("encoder.conv2", 2):
            x = functional.gelu(functional.conv1d(x, *self._parameters(name), stride=stride, padding=1))
        x = x.mT.contiguous() + self._weights["encoder.embed_positions.weight"]
        for layer in range(self.config["encoder_layers"]):
            name = f"encoder.layers.{layer}"
            normed = self._norm(f"{name}.self_attn_layer_norm", x)
            queries = self._heads(f"{name}.self_attn.q_proj", normed)
            x = x + self._attend(f"{name}.self_attn", queries, *self._keys_and_values(f"{name}.self_attn", normed))
            x = x + self._feed_forward(name, x)
        return self._norm("encoder.layer_norm", x)

    def _parameters(self, name: str) -> tuple[Tensor, Tensor | None]:
        return self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._parameters(name))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._parameters(name))

    def _heads(self, name: str, x: Tensor) -> Tensor:
        return self._linear(name, x).view(*x.shape[:2], -1, self._head_width).transpose(1, 2).contiguous()

    def _keys_and_values(self, name: str, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._heads(f"{name}.k_proj", x), self._heads(f"{name}.v_proj", x)

    def _attend(self, name: str, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        return self._linear(f"{name}.out_proj", mixed.transpose(1, 2).flatten(2))

    def _feed_forward(self, name: str, x: Tensor) -> Tensor:
        hidden = self._linear(f"{name}.fc1", self._norm(f"{name}.final_layer_norm", x))
        return self._linear(f"{name}.fc2", functional.gelu(hidden))


def _mel_filters(count: int) -> Tensor:
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz (15 mels) and logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / log_step, count + 2)
    edges_hz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))
    bins_hz = np.fft.rfftfreq(_FFT, 1 / RATE)
    triangles = [
        np.interp(bins_hz, edges, (0, 2 / np.ptp(edges), 0)) for edges in (edges_hz[n : n + 3] for n in range(count))
    ]
    return torch.tensor(np.array(triangles), dtype=torch.float32)
