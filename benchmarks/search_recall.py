"""How often a person's caption of a photograph finds it, with a split of COCO as the shots of an embedded index.

    python -m benchmarks.search_recall ../shared/data FOLDER [--split val] [--captions 5]

What the default model says of each image is kept in FOLDER; delete that when the model changes.
"""

import argparse
import json
import random
import string
import tempfile
from pathlib import Path

import numpy as np

from archive.search import Index, Query, QueryEncoder
from archive.search.embedded import EmbeddedBackend
from captioner.data.captions import CaptionedImage, read_captions
from captioner.images import open_image
from captioner.sentences import ENCODER, SentenceEncoder
from tests.sidecars import add_video, folder_archive, shot

SEARCH_MODES = {"keyword": ("caption", "concepts"), "vector": ("picture",), "combined": ()}
BATCH = 8


def describe_images(images: list[CaptionedImage], folder: Path, cache_file: Path) -> list[dict]:
    if not cache_file.exists():
        from captioner.inference import Captioner

        captioner, found = Captioner.load(), []
        for start in range(0, len(images), BATCH):
            found += captioner.describe([open_image(folder / each.file_name) for each in images[start : start + BATCH]])
        shots = [
            {
                "caption": each.caption.text,
                "concepts": {
                    concept.label: (concept.score, min(concept.prominence, 1)) for concept in each.contents.concepts
                },
                "vector": each.contents.vector.tolist(),
            }
            for each in found
        ]
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.write_text(json.dumps(shots))
    return json.loads(cache_file.read_text())


def build_index(shots: list[dict], folder: Path, embed) -> Index:
    archive = folder_archive(folder)
    add_video(archive, "coco", [shot(seconds=1, **each) for each in shots], assets=False, encoder=ENCODER)
    index = Index(EmbeddedBackend(folder / "index.sqlite", ENCODER), QueryEncoder(ENCODER, lambda: embed))
    index.update(archive)
    return index


def recall(index: Index, query_texts: list[tuple[int, str]], fields: tuple[str, ...]) -> str:
    """At 1 and at 10, each with the half-width of its 95% interval."""
    found = [
        [round(hit.start_s) for hit in index.search(Query(text, fields=fields, limit=10))] for _, text in query_texts
    ]
    shares = [
        np.mean([place in hits[:depth] for (place, _), hits in zip(query_texts, found, strict=True)])
        for depth in (1, 10)
    ]
    images = len(dict(query_texts))
    return "   ".join(f"{share:.3f} ± {1.96 * np.sqrt(share * (1 - share) / images):.3f}" for share in shares)


def random_queries(count: int = 100) -> list[str]:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(5, 9))) for _ in range(count)]
    return [" ".join(rng.sample(words, rng.randint(1, 3))) for _ in range(count)]


def memoised(embed):
    known = {}
    return lambda texts: known[texts[0]] if texts[0] in known else known.setdefault(texts[0], embed(texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--captions", type=int, default=1, help="how many of each image's captions to ask with")
    arguments = parser.parse_args()
    images = read_captions(arguments.data / f"coco/{arguments.split}.json", arguments.split)
    shots = describe_images(images, arguments.data / "coco/images", arguments.folder / f"{arguments.split}.json")
    query_texts = [(place, text) for place, image in enumerate(images) for text in image.captions[: arguments.captions]]
    unrelated = [image.captions[0] for image in read_captions(arguments.data / "coco/train.json", "train")]
    with_speech = [each | {"speech": speech} for each, speech in zip(shots, unrelated, strict=False)]
    embed = memoised(SentenceEncoder.load())
    with tempfile.TemporaryDirectory() as scratch:
        index = build_index(shots, Path(scratch, "silent"), embed)
        print(f"{len(query_texts)} queries, {len(shots)} shots: recall at 1 and at 10")
        for way, fields in SEARCH_MODES.items():
            print(f"{way:34}{recall(index, query_texts, fields)}")
        index_with_speech = build_index(with_speech, Path(scratch, "speech"), embed)
        print(f"{'combined, with unrelated speech':34}{recall(index_with_speech, query_texts, ())}")
        hits = [len(index.search(Query(text))) for text in random_queries()]
        print(
            f"random letters: {np.mean(np.equal(hits, 0)):.0%} find nothing, and the mean is {np.mean(hits):.1f} hits"
        )


if __name__ == "__main__":
    main()
