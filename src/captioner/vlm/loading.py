"""Loads any image-text model that transformers itself implements. Code that comes with a model is never run."""

from contextlib import suppress
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from captioner.errors import DeviceError, ModelError
from captioner.hub import download, name_and_revision, warn_unpinned
from captioner.paths import expand_home

LOAD_ERRORS = (OSError, ImportError, KeyError, TypeError, ValueError, SafetensorError)
SAFETENSORS_FILES, PICKLE_FILES = ["model.safetensors", "model-*.safetensors"], ["pytorch_model*.bin"]


def load_pretrained(source: str, device: torch.device) -> tuple[Any, Any]:
    """Return the processor and the network, from a folder or the hub. Raises `ModelError`."""
    logging.disable_progress_bar()
    folder = expand_home(source)
    if not folder.is_dir() and (source.startswith((".", "/", "~")) or source.partition("@")[0].count("/") > 1):
        raise ModelError(f"can't load the vision-language model {source}: no such folder")
    try:
        return _load(str(folder), device, local_files_only=True) if folder.is_dir() else _load_from_hub(source, device)
    except LOAD_ERRORS as error:
        cause = " ".join(str(error).split())[:400]  # some go on to list every architecture
        raise ModelError(f"can't load the vision-language model {source}: {cause}") from error


def _load_from_hub(source: str, device: torch.device) -> tuple[Any, Any]:
    """Follows the order of `hub.model_folder`, but leaves it to transformers which files the model needs."""
    name, revision = name_and_revision(source)
    with suppress(*LOAD_ERRORS):
        return _load(name, device, revision=revision, local_files_only=True)
    try:
        if not download(name, revision, SAFETENSORS_FILES):  # transformers would fetch the weights in silence
            download(name, revision, PICKLE_FILES)
    except OSError:
        if "@" not in source:
            with suppress(*LOAD_ERRORS):
                cached = _load(name, device, local_files_only=True)
                warn_unpinned(name)
                return cached
        raise
    return _load(name, device, revision=revision)


def _load(name_or_path: str, device: torch.device, **options: bool | str) -> tuple[Any, Any]:
    processor = AutoProcessor.from_pretrained(name_or_path, trust_remote_code=False, **options)
    if not hasattr(processor, "image_processor"):
        raise ValueError("it doesn't both read images and write text")
    network, report = AutoModelForImageTextToText.from_pretrained(
        name_or_path, trust_remote_code=False, dtype=_precision(device), output_loading_info=True, **options
    )
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    try:
        return processor, network.to(device).eval().requires_grad_(False)
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        raise DeviceError(f"can't load the model on the GPU: {error}") from error


def _precision(device: torch.device) -> torch.dtype:
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
