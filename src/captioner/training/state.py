"""Saves and restores a training run, so that a resumed run equals an unbroken one."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from captioner.data.cache import write_atomically


@dataclass
class TrainingProgress:
    """The step, losses and validation scores so far."""

    step: int = 0
    losses: list[float] = field(default_factory=list)  # one a step
    scores: list[float] = field(default_factory=list)  # one an epoch, on the validation set


@dataclass
class RunState:
    """The current weights, the optimizer's state, and the weights of the best epoch."""

    network: nn.Module
    optimizer: Optimizer
    progress: TrainingProgress = field(default_factory=TrainingProgress)
    best: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        tensors = {f"now/{name}": tensor for name, tensor in self.network.state_dict().items()}
        tensors |= {f"best/{name}": tensor for name, tensor in self.best.items()}
        for name, parameter in self.network.named_parameters():
            tensors |= {f"{moment}/{name}": tensor for moment, tensor in self.optimizer.state[parameter].items()}
        tensors = {name: tensor.contiguous().cpu() for name, tensor in tensors.items()}
        write_atomically(path, save(tensors, {"progress": json.dumps(asdict(self.progress))}))

    def restore(self, path: Path) -> None:
        with safe_open(path, "pt") as stored:
            self.progress = TrainingProgress(**json.loads(stored.metadata()["progress"]))
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in load_file(path).items():
            group, name = key.split("/")
            groups.setdefault(group, {})[name] = tensor.clone()
        self.network.load_state_dict(groups.pop("now"))
        self.best = groups.pop("best", {})
        for moment, tensors in groups.items():
            for name, tensor in tensors.items():
                parameter = self.network.get_parameter(name)
                # The optimizer keeps its counters on the CPU.
                self.optimizer.state[parameter][moment] = tensor.to(parameter.device) if tensor.dim() else tensor
