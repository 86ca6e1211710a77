"""The one training loop, for any head, on one process or many."""

import math
import time
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from captioner.data.cache import digest
from captioner.errors import InputError
from captioner.progress import print_status, with_progress
from captioner.training.recipe import TrainingConfig
from captioner.training.state import RunState, TrainingProgress

SAVE_EVERY_S = 60
WARM_UP_SHARE = 0.04
MAX_GRADIENT_NORM = 5.0


class Objective(nn.Module):
    """A head with its data and loss. `forward` takes the indexes of some examples, and returns their loss."""

    metric: str
    examples: int
    network: nn.Module

    def batches(self, size: int) -> list[Tensor]:
        """Return one epoch's batches of example indexes, shuffled by torch's generator."""
        return list(torch.randperm(self.examples).split(size))

    def validate(self) -> float:
        """Return the validation score. Higher is better."""
        raise NotImplementedError


def reseed(*place: object) -> None:
    """Seed torch from a position in the run, so that a resumed run needs no saved generator."""
    torch.manual_seed(int(digest(*place)[:15], 16))


class Trainer:
    """Trains with early stopping, and saves its state every minute so that it can resume."""

    def __init__(
        self, objective: Objective, training: TrainingConfig, accelerator: Accelerator, state_path: Path
    ) -> None:
        self.objective, self.training, self.accelerator, self.state_path = objective, training, accelerator, state_path
        self.prepared = accelerator.prepare_model(objective)
        self.state = RunState(objective.network, _optimizer(objective.network, training))
        self.epoch_steps = math.ceil(objective.examples / training.batch_size)
        self.total_steps = min(training.epochs * self.epoch_steps, training.max_steps or math.inf)
        self._saved_at = time.monotonic()

    def run(self) -> TrainingProgress:
        """Train or resume, and leave the network with the weights of its best epoch."""
        if self.state_path.exists():
            self.state.restore(self.state_path)
            print_status(f"Resuming at step {self.state.progress.step} of {self.total_steps}")
        self.accelerator.wait_for_everyone()
        progress = self.state.progress
        while progress.step < self.total_steps and not self._out_of_patience():
            self._train_epoch()
            self._validate()
            self._save()
        self.objective.network.load_state_dict(self.state.best)
        return progress

    def _train_epoch(self) -> None:
        progress = self.state.progress
        epoch, done = divmod(progress.step, self.epoch_steps)
        reseed(self.training.seed, "order", epoch)
        batches = self.objective.batches(self.training.batch_size)[done:][: int(self.total_steps) - progress.step]
        self.objective.train()
        for batch in with_progress(batches, f"Epoch {epoch + 1}"):
            if time.monotonic() - self._saved_at > SAVE_EVERY_S:
                self._save()
            progress.losses.append(self._update(batch, progress.step))
            progress.step += 1

    def _update(self, batch: Tensor, step: int) -> float:
        rank, processes = self.accelerator.process_index, self.accelerator.num_processes
        reseed(self.training.seed, "step", step, rank)
        loss = self.prepared(batch[rank % len(batch) :: processes].tolist())
        if not loss.isfinite():
            raise InputError(f"the loss is {loss.item()} at step {step}: lower training.learning_rate")
        self.accelerator.backward(loss)
        nn.utils.clip_grad_norm_(self.objective.parameters(), MAX_GRADIENT_NORM)
        for group in self.state.optimizer.param_groups:
            group["lr"] = self.training.learning_rate * _learning_rate_factor((step + 0.5) / self.total_steps)
        self.state.optimizer.step()
        self.state.optimizer.zero_grad()
        return round(float(loss.item()), 5)

    def _validate(self) -> None:
        progress = self.state.progress
        with torch.no_grad():
            own_score = torch.tensor(self.objective.eval().validate(), device=self.accelerator.device)
        score = self.accelerator.reduce(own_score, "mean").item()  # all processes must stop together
        if score > max(progress.scores, default=-math.inf):
            self.state.best = {name: tensor.clone() for name, tensor in self.objective.network.state_dict().items()}
        progress.scores.append(score)
        recent = progress.losses[-self.epoch_steps :]
        loss = sum(recent) / len(recent)
        print_status(f"Epoch {len(progress.scores)}: loss {loss:.3f}, validation {self.objective.metric} {score:.3f}")

    def _out_of_patience(self) -> bool:
        scores = self.state.progress.scores
        return bool(scores) and len(scores) - 1 - scores.index(max(scores)) >= self.training.patience

    def _save(self) -> None:
        if self.accelerator.is_main_process:
            self.state.save(self.state_path)
        self._saved_at = time.monotonic()


def _optimizer(network: nn.Module, training: TrainingConfig) -> torch.optim.Optimizer:
    """Build Nesterov Adam, as in Paper A. Only weight matrices decay."""
    matrices = [weight for name, weight in network.named_parameters() if name.endswith("weight")]
    rest = [weight for name, weight in network.named_parameters() if not name.endswith("weight")]
    groups: list[dict[str, Any]] = [{"params": matrices, "weight_decay": training.weight_decay}, {"params": rest}]
    return torch.optim.NAdam(groups, betas=(0.9, 0.98), decoupled_weight_decay=True)


def _learning_rate_factor(share_done: float) -> float:
    """Return the share of the peak learning rate: a short warm-up, then a linear fall to zero."""
    return min(share_done / WARM_UP_SHARE, (1 - share_done) / (1 - WARM_UP_SHARE))
