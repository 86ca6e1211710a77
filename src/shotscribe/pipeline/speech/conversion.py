"""Convert Whisper from the format that transformers saves to CTranslate2's, once, into the cache."""

import shutil
from pathlib import Path

from filelock import FileLock

from archive.layout import digest
from captioner.errors import ModelError
from captioner.hub import read_file_sample

MODEL_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def converted_model(folder: Path, cache: Path) -> Path:
    """Return the folder of the converted model, which is named by its source's content and appears only when whole."""
    target = cache / "whisper" / digest(repr([read_file_sample(folder / name) for name in MODEL_FILES]))[:16]
    if target.is_dir():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.is_dir():  # another process may have converted it meanwhile
            partial = target.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            _convert(folder, partial)
            partial.rename(target)
    return target


def _convert(folder: Path, target: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    try:
        # Whisper was published in half precision. It is quantised further on loading, to suit the device.
        TransformersConverter(str(folder), copy_files=["tokenizer.json"]).convert(str(target), quantization="float16")
    except MemoryError:
        raise
    except Exception as error:  # transformers, tokenizers and safetensors each have their own
        raise ModelError(f"can't convert the speech model in {folder} into {target.parent}: {error}") from error
