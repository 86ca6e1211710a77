"""Turns a captioned data set into a searchable archive, caching all that models compute in CAPTIONER_CACHE."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from archive.search.embeddings import LazyModel
from archive.search.query import parse_query
from captioner.checkpoint import fingerprint
from captioner.config import SIGLIP
from captioner.data.captions import read_captions
from captioner.data.features import ImageSet
from captioner.data.text_embeddings import text_embeddings
from captioner.evaluation.predictions import Predictor
from captioner.heads import load_tagger
from captioner.inference import decode_concepts
from captioner.paths import cache_folder
from shotscribe.searching import IndexedArchive
from shotscribe.searching.multilingual import search_vectors
from shotscribe.settings import Settings
from tests.sidecars import ShotSpec, add_video

CPU = torch.device("cpu")
MODEL = "default"


@dataclass
class Clip:
    """A clip's frames with the model's results for each. The first is the one that stands for the clip."""

    descriptions: tuple[str, ...]  # people's
    frames: list[ShotSpec]
    paths: list[Path]

    def shot(self, *, all_frames: bool = False, speech: str = "") -> ShotSpec:
        more = self.frames[1:] if all_frames else []
        return ShotSpec(**vars(self.frames[0]) | {"more_keyframes": more, "speech": speech})


def read_clips(path: Path, *, captions: bool) -> list[Clip]:
    """Read a COCO-format file and run the model on its frames. Only each clip's first is captioned, as that is slow."""
    images, folder = read_captions(path, "test"), path.parent / "images"
    listed = {image["file_name"]: image.get("frames", []) for image in json.loads(path.read_bytes())["images"]}
    firsts = [folder / image.file_name for image in images]
    others = [[folder / name for name in listed[first.name] if name != first.name] for first in firsts]
    frames = analyse_frames([firsts, [path for paths in others for path in paths]])
    for first, caption in zip(firsts, model_captions(firsts), strict=True) if captions else ():
        frames[first].caption, frames[first].unsure = caption
    return [
        Clip(image.captions, [frames[path] for path in (first, *more)], [first, *more])
        for image, first, more in zip(images, firsts, others, strict=True)
    ]


@torch.inference_mode()
def analyse_frames(groups: list[list[Path]]) -> dict[Path, ShotSpec]:
    """Return each frame's vector and concepts. Saliency is left out, as only `--subject` reads prominence."""
    tagger, images = load_tagger(MODEL), ImageSet(groups, cache_folder(), CPU)
    found = []
    for chunk in images.features(tagger.spec.backbone).chunks:
        features = images.chunk_features(chunk)
        output = tagger.network(features, torch.ones(len(features.summary), 64, 64))._asdict()
        for row in range(len(features.summary)):
            found.append(decode_concepts(tagger, {name: each[row].numpy() for name, each in output.items()}))
    return {
        path: ShotSpec(
            vector=each.vector,
            concepts={concept.label: (concept.score, 0) for concept in each.concepts},
            image=path.read_bytes(),
        )
        for path, each in zip(images.paths, found, strict=True)
    }


def model_captions(paths: list[Path]) -> list[tuple[str, bool]]:
    """Return each picture's caption, and whether the model is unsure of it."""
    predictor = Predictor([path.name for path in paths], [paths[0].parent], cache_folder(), CPU)
    file = cache_folder() / f"captions-{fingerprint(MODEL)}-{predictor.images.digest}.json"
    if not file.exists():
        file.write_text(json.dumps([(each.caption.text, each.caption.unsure) for each in predictor.captions(MODEL)]))
    return json.loads(file.read_text())


def query_vectors(texts: Sequence[str]) -> np.ndarray:
    """Return the vectors that search makes of these queries."""
    sentences = [parse_query(text).sentence for text in texts]
    return search_vectors(sentences, text_embeddings(sentences, SIGLIP, cache_folder(), CPU).numpy())


def build_archive(shots: list[ShotSpec], folder: Path) -> IndexedArchive:
    """Index each shot as a video named by its number."""
    (folder / "videos").mkdir(parents=True)
    roots = {name: str(folder / name) for name in ("videos", "annotations")}
    source = IndexedArchive(Settings(**roots, cache=folder / "cache", index_url=""))
    for number, shot in enumerate(shots):
        add_video(source.archive, f"{number}.mp4", [shot], encoder=SIGLIP)
    source.refresh()
    return source


def use_cached_vectors(source: IndexedArchive, queries: Sequence[str]) -> None:
    """Have the index take these queries' vectors from the cache."""
    known = dict(zip((parse_query(text).sentence for text in queries), query_vectors(queries), strict=True))
    source.index.encoders[SIGLIP].text_model = LazyModel(lambda: lambda texts: known[texts[0]][None], "")


def print_cpu_time() -> None:
    print(f"({time.process_time():.0f} s of CPU)")
