"""Finding a pretrained model's files, and telling them from another's."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from captioner.paths import expand_home

SAMPLES, SAMPLE_BYTES = 1024, 1024


def model_folder(source: str, patterns: Sequence[str]) -> Path:
    """`source` is a folder, or a name on the Hugging Face hub. Each of `patterns` matches a file that is needed.

    Raises `OSError` if it can't be fetched.
    """
    if (folder := expand_home(source)).is_dir():
        return folder
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    # A worker must start while the hub is down, so files already fetched are used without asking it.
    if isinstance(config := try_to_load_from_cache(source, "config.json"), str):
        names = [file.name for file in Path(config).parent.iterdir()]
        if all(any(fnmatch(name, pattern) for name in names) for pattern in patterns):
            return Path(config).parent
    try:
        return Path(snapshot_download(source, allow_patterns=["config.json", *patterns]))
    except Exception as error:  # the hub's client lets its HTTP library's errors through, such as a proxy's refusal
        raise OSError(str(error)) from error


def sample_of(file: Path) -> bytes:
    """All of a small file. Weights run to gigabytes, and training changes whole matrices, so even steps will do."""
    size = file.stat().st_size
    with file.open("rb") as stream:
        pieces = [b"%d" % size]
        for start in range(0, size, max(SAMPLE_BYTES, size // SAMPLES)):
            stream.seek(start)
            pieces.append(stream.read(SAMPLE_BYTES))
    return b"".join(pieces)
