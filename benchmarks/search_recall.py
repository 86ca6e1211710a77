"""How often a person's description of a clip or photograph finds it, with the default model and settings.

    python -m benchmarks.search_recall ../shared/data [--sets msrvtt multi30k coco] [--no-captions]

Each clip is a video in an embedded index, and its first description is a query. CAPTIONER_CACHE keeps what the models
compute, so a second run pays only for what has changed. These are test sets: tune with search_tuning.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.search_data import Clip, build_archive, print_cpu_time, read_clips, use_cached_vectors
from captioner.config import SIGLIP
from captioner.data.cache import digest
from captioner.data.captions import read_captions
from captioner.hub import model_folder
from captioner.images import open_image
from captioner.paths import cache_folder
from shotscribe.api import ArchiveReader
from shotscribe.searching import IndexedArchive

BATCH = 10
BASELINE_FILES = ("config.json", "model.safetensors", "tokenizer.json")


def report(name: str, ranks: list[int]) -> None:
    """Print recall at 1 and at 10, each with the half-width of its 95% interval."""
    shares = [np.mean(np.less(ranks, depth)) for depth in (1, 10)]
    figures = (f"{share:.3f} ± {1.96 * np.sqrt(share * (1 - share) / len(ranks)):.3f}" for share in shares)
    print(f"{name:44}{'   '.join(figures)}", flush=True)


def search_ranks(source: IndexedArchive, queries: list[str]) -> list[int]:
    """Return the place of each query's own clip among its first ten hits, or 10."""
    use_cached_vectors(source, queries)
    reader = ArchiveReader(source)
    found = ([hit.key for hit in reader.search(text, limit=10, refresh=False)] for text in queries)
    return [keys.index(f"{number}.mp4") if f"{number}.mp4" in keys else 10 for number, keys in enumerate(found)]


def plain_siglip_ranks(paths: list[Path], queries: list[str]) -> list[int]:
    """Rank by the cosines of transformers' own SigLIP 2, in bfloat16."""
    file = cache_folder() / f"plain-siglip-{digest([path.name for path in paths], queries)}.npy"
    if not file.exists():
        np.save(file, plain_siglip_cosines(paths, queries))
    cosines = np.load(file)
    return list((cosines > cosines.diagonal()[:, None]).sum(axis=1))


@torch.inference_mode()
def plain_siglip_cosines(paths: list[Path], queries: list[str]) -> np.ndarray:
    from PIL import Image
    from transformers import PreTrainedTokenizerFast, SiglipModel

    folder = model_folder(SIGLIP, BASELINE_FILES)
    model = SiglipModel.from_pretrained(folder, dtype=torch.bfloat16)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="<pad>")
    ids = tokenizer([text.lower() for text in queries], padding="max_length", max_length=64, truncation=True).input_ids
    pixels = np.stack([open_image(path).resize((224, 224), Image.Resampling.BILINEAR) for path in paths])
    pictures = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1).bfloat16()
    texts = torch.cat([model.get_text_features(batch).pooler_output for batch in torch.tensor(ids).split(BATCH)])
    images = torch.cat([model.get_image_features(batch).pooler_output for batch in pictures.split(BATCH)])
    texts, images = (torch.nn.functional.normalize(each.float(), dim=1) for each in (texts, images))
    return (texts @ images.T).numpy()


def first_descriptions(clips: list[Clip]) -> list[str]:
    return [clip.descriptions[0] for clip in clips]


def msrvtt(data: Path, scratch: Path, captions: bool) -> None:
    clips = read_clips(data / "msrvtt/test.json", captions=captions)
    queries = first_descriptions(clips)
    report("MSR-VTT, one frame, plain SigLIP 2", plain_siglip_ranks([clip.paths[0] for clip in clips], queries))
    for name, all_frames in (("one frame", False), ("all frames", True)):
        source = build_archive([clip.shot(all_frames=all_frames) for clip in clips], scratch / name)
        report(f"MSR-VTT, {name}", search_ranks(source, queries))


def multi30k(data: Path, scratch: Path, captions: bool) -> None:
    clips = read_clips(data / "flickr8k/multi30k_en.json", captions=captions)
    source = build_archive([clip.shot() for clip in clips], scratch)
    for language in ("en", "de", "cs"):
        images = read_captions(data / f"flickr8k/multi30k_{language}.json", "test")
        assert [image.file_name for image in images] == [clip.paths[0].name for clip in clips]
        report(f"Multi30k, {language}", search_ranks(source, [image.captions[0] for image in images]))


def coco(data: Path, scratch: Path, captions: bool) -> None:
    clips = read_clips(data / "coco/test.json", captions=captions)
    report("COCO", search_ranks(build_archive([clip.shot() for clip in clips], scratch), first_descriptions(clips)))


def main() -> None:
    sets = {each.__name__: each for each in (msrvtt, multi30k, coco)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    parser.add_argument("--captions", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    print(f"{'Recall':44}at 1            at 10")
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            sets[name](arguments.data, Path(scratch), arguments.captions)
    print_cpu_time()


if __name__ == "__main__":
    main()
