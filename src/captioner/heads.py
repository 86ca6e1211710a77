"""Building, saving and loading the trained parts of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from captioner.bridge.network import Bridge
from captioner.checkpoint import Config, HeadSpec, head_path, read_spec
from captioner.concepts.network import ConceptNetwork
from captioner.concepts.tagger import Tagger
from captioner.config import BridgeConfig, ConceptsConfig, DecoderConfig, SaliencyConfig, TaggerConfig
from captioner.decoders import DECODERS
from captioner.decoders.base import Decoder
from captioner.errors import ModelError
from captioner.saliency import SOURCES
from captioner.saliency.base import SaliencySource
from captioner.vocabulary import Vocabulary

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Head(Generic[Config, Network]):
    """A network with the specification that rebuilds it."""

    name: str
    spec: HeadSpec[Config]
    network: Network

    def save(self, folder: Path) -> None:
        """Write `<name>.json` and, in half precision, `<name>.safetensors`."""
        if weights := {name: _for_storage(tensor) for name, tensor in self.network.state_dict().items()}:
            (folder / f"{self.name}.safetensors").write_bytes(save(weights))
        (folder / f"{self.name}.json").write_text(self.spec.to_json())


SaliencyHead = Head[SaliencyConfig, SaliencySource]
DecoderHead = Head[DecoderConfig, Decoder]
ConceptsHead = Head[ConceptsConfig, ConceptNetwork]
BridgeHead = Head[BridgeConfig, Bridge]
TaggerHead = Head[TaggerConfig, Tagger]


def new_saliency(spec: HeadSpec[SaliencyConfig]) -> SaliencyHead:
    """Build an untrained saliency head."""
    return Head("saliency", spec, SOURCES[spec.config.kind](spec.config, spec.channels))


def new_decoder(spec: HeadSpec[DecoderConfig]) -> DecoderHead:
    """Build an untrained caption decoder."""
    return Head("decoder", spec, DECODERS[spec.config.kind](spec.config, spec.channels, Vocabulary(spec.words)))


def new_concepts(spec: HeadSpec[ConceptsConfig]) -> ConceptsHead:
    """Build an untrained concepts head."""
    return Head("concepts", spec, ConceptNetwork(spec.config, spec.channels, len(spec.words)))


def new_bridge(spec: HeadSpec[BridgeConfig]) -> BridgeHead:
    """Build an untrained bridge to a language model."""
    return Head("bridge", spec, Bridge(spec.config, spec.channels, len(spec.words)))


def new_tagger(spec: HeadSpec[TaggerConfig]) -> TaggerHead:
    """Build an open-vocabulary concepts head with empty label vectors."""
    return Head("tagger", spec, Tagger(spec.config, spec.channels, len(spec.words)))


def load_saliency(model: str) -> SaliencyHead:
    """Load the saliency head of a preset or checkpoint folder, on the CPU."""
    return _load(head_path(model, "saliency"), SaliencyConfig, new_saliency)


def load_decoder(model: str) -> DecoderHead:
    """Load the LSTM decoder of a preset or checkpoint folder, on the CPU."""
    return _load(head_path(model, "decoder"), DecoderConfig, new_decoder)


def load_concepts(model: str) -> ConceptsHead:
    """Load the trained concepts head of a preset or checkpoint folder, on the CPU."""
    return _load(head_path(model, "concepts"), ConceptsConfig, new_concepts)


def load_bridge(model: str) -> BridgeHead:
    """Load the bridge of a preset or checkpoint folder, on the CPU."""
    return _load(head_path(model, "bridge"), BridgeConfig, new_bridge)


def load_tagger(model: str) -> TaggerHead:
    """Load the open-vocabulary concepts head of a preset or checkpoint folder, on the CPU."""
    return _load(head_path(model, "tagger"), TaggerConfig, new_tagger)


def _load(
    path: Path, config_type: type[Config], build: Callable[[HeadSpec[Config]], Head[Config, Network]]
) -> Head[Config, Network]:
    head = build(read_spec(path, config_type))
    load_weights(head.network, path.with_suffix(".safetensors"))
    return head


def _for_storage(tensor: Tensor) -> Tensor:
    return (tensor.half() if tensor.is_floating_point() else tensor).contiguous().cpu()


def load_weights(network: nn.Module, path: Path) -> None:
    """Load a safetensors file into `network`, and put it in evaluation mode. Raises `ModelError`."""
    try:
        weights = load_file(path) if network.state_dict() else {}
        for name, buffer in network.named_buffers(recurse=False):
            if not buffer.numel():  # its size depends on the training set
                buffer.resize_(weights[name].shape)
        network.load_state_dict(weights)
    except (OSError, KeyError, RuntimeError, SafetensorError) as error:
        raise ModelError(f"can't read the weights in {path}: {error}") from error
    network.eval()
