"""Finds or downloads pretrained models, each at a pinned commit of the Hugging Face hub. Imports no torch."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from captioner.paths import expand_home

logger = logging.getLogger(__name__)

# A model that isn't listed follows `main`. Fingerprints name a model without its pin, so a pin may only move to a
# commit with the same weights.
REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "HuggingFaceTB/SmolVLM-500M-Instruct": "753c1752602b5e739af7a7fa6947a635051897a3",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "openai/whisper-large-v3-turbo": "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
    "openai/whisper-medium": "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
    "openai/whisper-medium.en": "2e98eb6279edf5095af0c8dedb36bdec0acd172b",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "openai/whisper-small.en": "e8727524f962ee844a7319d92be39ac1bd25655a",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-tiny.en": "87c7102498dcde7456f24cfd30239ca606ed9063",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
LISTING_TIMEOUT_S = 30
SAMPLES, SAMPLE_BYTES = 1024, 1024


def name_and_revision(source: str) -> tuple[str, str]:
    """Split `owner/name@revision`. Without a revision, take the pinned one, or else `main`."""
    name, _, revision = source.partition("@")
    return name, revision or REVISIONS.get(name, "main")


def model_folder(source: str, files: Sequence[str]) -> Path:
    """Return the folder that holds a model's `config.json` and `files` (glob patterns), downloading them if need be.

    `source` is a folder, `owner/name` or `owner/name@revision`. Cached files are used without asking the hub, so that
    a worker starts while it is down. Raises `OSError` if the model can't be fetched.
    """
    if (folder := expand_home(source)).is_dir():
        return folder
    name, revision = name_and_revision(source)
    if cached := _cached_folder(name, revision, files):
        return cached
    try:
        paths = download(name, revision, ["config.json", *files])
    except OSError:
        if "@" in source or not (cached := _cached_folder(name, "main", files)):
            raise
        warn_unpinned(name)
        return cached
    if "config.json" not in paths:
        raise OSError(f"{source} has no config.json")
    return paths["config.json"].parent


def download(name: str, revision: str, patterns: Sequence[str]) -> dict[str, Path]:
    """Download the files that match `patterns`, with their size and progress on standard error. Raises `OSError`.

    Returns each file's path in the cache, by its name in the repository.
    """
    from huggingface_hub import hf_hub_download, model_info

    from captioner.download_progress import DownloadProgress, announce_download

    try:
        listed = model_info(name, revision=revision, timeout=LISTING_TIMEOUT_S).siblings or []
        files = [file.rfilename for file in listed if any(fnmatch(file.rfilename, pattern) for pattern in patterns)]
        planned = [hf_hub_download(name, file, revision=revision, dry_run=True) for file in files]
        if sizes := [file.file_size or 0 for file in planned if file.will_download]:
            announce_download(name, revision, sum(sizes))
        return {
            file: Path(hf_hub_download(name, file, revision=revision, tqdm_class=DownloadProgress)) for file in files
        }
    except Exception as error:  # the hub's client lets its HTTP library's errors through, such as a proxy's refusal
        raise OSError(str(error)) from error


def warn_unpinned(name: str) -> None:
    """Say that a cached copy of `main` is used because the pinned commit can't be fetched."""
    logger.warning("The pinned revision of %s can't be fetched, so the cached copy of main is used.", name)


def _cached_folder(name: str, revision: str, files: Sequence[str]) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(config := try_to_load_from_cache(name, "config.json", revision=revision), str):
        return None
    folder = Path(config).parent
    return folder if all(any(folder.glob(pattern)) for pattern in files) else None


def read_file_sample(file: Path) -> bytes:
    """Return a file's size and about 1 MiB of its bytes, read at even steps, for a fingerprint.

    Weights run to gigabytes, and training changes whole matrices, so a sample tells two models apart.
    """
    size = file.stat().st_size
    with file.open("rb") as stream:
        pieces = [b"%d" % size]
        for start in range(0, size, max(SAMPLE_BYTES, size // SAMPLES)):
            stream.seek(start)
            pieces.append(stream.read(SAMPLE_BYTES))
    return b"".join(pieces)
