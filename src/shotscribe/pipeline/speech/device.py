"""Choose the device for CTranslate2, which is built for CUDA 12 whichever CUDA torch is built for."""

import ctypes
import logging
from importlib.metadata import PackageNotFoundError, distribution

import torch

from captioner.devices import choose_device
from captioner.errors import DeviceError

CUBLAS = "libcublas.so.12"

logger = logging.getLogger(__name__)


def choose_speech_device(setting: str) -> torch.device:
    """Return a CUDA device or the CPU. Without CUDA 12's cuBLAS, `auto` gives the CPU and a named GPU is an error."""
    device = choose_device(setting)
    if device.type != "cuda":
        return torch.device("cpu")
    try:
        _load_cublas()
    except OSError as error:
        problem = f"speech recognition on a GPU needs {CUBLAS} (pip install nvidia-cublas-cu12): {error}"
        if setting != "auto":
            raise DeviceError(problem) from error
        logger.warning("%s; using the CPU", problem)
        return torch.device("cpu")
    return device


def _load_cublas() -> None:
    """Load cuBLAS from NVIDIA's wheel, which isn't on the library path, or else from the system."""
    try:
        ctypes.CDLL(str(distribution("nvidia-cublas-cu12").locate_file(f"nvidia/cublas/lib/{CUBLAS}")))
    except PackageNotFoundError:
        ctypes.CDLL(CUBLAS)
