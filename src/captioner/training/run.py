"""One training run, from its recipe to a checkpoint folder."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from pydantic import TypeAdapter

from captioner.checkpoint import FORMAT_VERSION, HEADS
from captioner.data.cache import write_atomically
from captioner.devices import choose_device
from captioner.errors import InputError
from captioner.progress import print_status
from captioner.training.loop import Trainer
from captioner.training.plot import plot_progress
from captioner.training.recipe import Recipe
from captioner.training.siglip_tasks import bridge_task, tagger_task
from captioner.training.state import TrainingProgress
from captioner.training.tasks import PreparedTraining, TrainingData, caption_task, concept_task, saliency_task


def train(recipe: Recipe, data: TrainingData, out: Path, device_name: str = "auto") -> dict[str, Any]:
    """Train a head into the folder `out`, and return the run's record. The same call resumes a stopped run."""
    record_path, state_path = out / f"{recipe.head}.training.json", out / f"{recipe.head}.resume.safetensors"
    accelerator = _accelerator(device_name)
    record = _read_record(record_path, out)
    if "recipe" in record:  # one from an earlier release lacks the newer settings
        record["recipe"] = json.loads(json.dumps(asdict(TypeAdapter(Recipe).validate_python(record["recipe"]))))
    _check_unchanged(record, "recipe", json.loads(json.dumps(asdict(recipe))), out)
    task = _task(recipe, data, accelerator.device)
    _check_unchanged(record, "data", task.data_digest, out)
    if "best" in record:
        print_status(f"{out} is already trained")
        return record

    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        write_atomically(record_path, json.dumps(record).encode())
    if list(task.objective.parameters()):
        progress = Trainer(task.objective, recipe.training, accelerator, state_path).run()
    else:
        progress = TrainingProgress(scores=[task.objective.eval().validate()])
    record |= {"metric": task.objective.metric, "steps": progress.step, "scores": progress.scores}
    record["best"] = max(progress.scores)
    if accelerator.is_main_process:
        for trained in task.heads:
            trained.save(out)
        if progress.losses:
            plot_progress(progress, task.objective.metric, out / "loss.png")
        write_atomically(record_path, json.dumps(record, indent=1).encode())
        state_path.unlink(missing_ok=True)
    accelerator.end_training()
    return record


def _task(recipe: Recipe, data: TrainingData, device: torch.device) -> PreparedTraining:
    if recipe.decoder:
        return caption_task(recipe, recipe.decoder, data, device)
    if recipe.bridge:
        return bridge_task(recipe, recipe.bridge, data, device)
    if recipe.tagger:
        return tagger_task(recipe, recipe.tagger, data, device)
    if recipe.concepts:
        return concept_task(recipe, recipe.concepts, data, device)
    assert recipe.saliency
    return saliency_task(recipe, recipe.saliency, data, device)


def _accelerator(device_name: str) -> Accelerator:
    """Set up the device, in bfloat16 where the GPU has it, as that needs no loss scale."""
    device = choose_device(device_name)
    if device.index is not None:
        raise InputError(f"training takes --device cuda; choose the cards with CUDA_VISIBLE_DEVICES={device.index}")
    mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    # Buffers never change in training.
    distribution = DistributedDataParallelKwargs(broadcast_buffers=False)
    return Accelerator(
        cpu=device.type == "cpu", mixed_precision="bf16" if mixed else "no", kwargs_handlers=[distribution]
    )


def _read_record(path: Path, out: Path) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    if path.exists():
        return dict(json.loads(path.read_bytes()))
    if any((out / f"{head}.json").exists() for head in HEADS):
        raise InputError(f"{out} already holds a model: choose another --out")
    return {"format_version": FORMAT_VERSION}


def _check_unchanged(record: dict[str, Any], key: str, value: object, out: Path) -> None:
    """Store `value` in a new record, or refuse to resume a run in which it was different."""
    if record.setdefault(key, value) != value:
        raise InputError(f"{out} holds a run whose {key} was different: choose another --out, or delete it")
