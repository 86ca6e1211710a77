"""Any image-text model that transformers itself implements. Code that comes with a model is never run."""

from contextlib import suppress
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils import logging

from captioner.errors import DeviceError, ModelError
from captioner.paths import expand_home

FAULTS = (OSError, ImportError, KeyError, TypeError, ValueError, SafetensorError)


def load_pretrained(source: str, device: torch.device) -> tuple[Any, Any]:
    """The processor and the network, from a folder or the Hugging Face hub."""
    logging.disable_progress_bar()
    place = str(expand_home(source))
    if not expand_home(source).is_dir() and (source.startswith((".", "/", "~")) or source.count("/") > 1):
        raise ModelError(f"can't load the vision-language model {source}: no such folder")
    with suppress(*FAULTS):  # a worker must start while the hub is down, so files already fetched come first
        return _load(place, device, local_files_only=True)
    try:
        return _load(place, device)
    except FAULTS as error:
        cause = " ".join(str(error).split())[:400]  # some go on to list every architecture
        raise ModelError(f"can't load the vision-language model {source}: {cause}") from error


def _load(place: str, device: torch.device, **options: bool) -> tuple[Any, Any]:
    processor = AutoProcessor.from_pretrained(place, trust_remote_code=False, **options)
    if not hasattr(processor, "image_processor"):
        raise ValueError("it doesn't both read images and write text")
    network, report = AutoModelForImageTextToText.from_pretrained(
        place, trust_remote_code=False, dtype=_precision(device), output_loading_info=True, **options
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
