"""Prints how the numbers in archive/search/weights.py fare on MSR-VTT's validation clips, beside other values.

    python -m benchmarks.search_tuning ../shared/data [--no-captions]

Each kind of evidence is scored once, by the product's own clauses, and the weights are then varied in NumPy.
"""

import argparse
import random
import string
import tempfile
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from archive.annotated import read_video
from archive.search import Query, weights
from archive.search.channels import CAPTION, SCORE_CHANNELS, SPEECH, UNSURE_CAPTION, term_line
from archive.search.documents import documents
from archive.search.query import parse_query
from archive.search.ranking import weigh_words
from benchmarks.search_data import Clip, build_archive, print_cpu_time, query_vectors, read_clips
from captioner.data.captions import read_captions

QUERIES_PER_CLIP = 4
FACTORS = (0, 0.5, 1, 1.5, 2, 3, 5)  # of a present weight
KINDS = {CAPTION: "caption", UNSURE_CAPTION: "unsure", SPEECH: "speech"} | dict.fromkeys(SCORE_CHANNELS, "concepts")
# Model-chosen, as things that web video of this kind surely shows, and hardly ever.
PRESENT_WORDS = (
    "dog cat car horse kitchen cartoon football guitar baby news stage crowd beach food dancing wrestling basketball "  # noqa: SIM905
    "minecraft makeup singer Hund Auto Küche Fußball Kind Pferd voiture cuisine perro coche 狗 汽车".split()
)
ABSENT_WORDS = (
    "giraffe submarine volcano penguin zeppelin windmill igloo camel lighthouse tractor pyramid jellyfish cathedral "  # noqa: SIM905
    "U-Boot Leuchtturm Windmühle".split()
)


def random_letters(count: int = 100) -> list[str]:
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(5, 9))) for _ in range(count)]
    return [" ".join(rng.sample(words, rng.randint(1, 3))) for _ in range(count)]


def similarities(queries: list[str], clips: list[Clip], mean_share: float | None) -> np.ndarray:
    """Return [queries, clips], of each clip's first frame if `mean_share` is None."""
    texts = query_vectors(queries)
    texts /= np.linalg.norm(texts, axis=1, keepdims=True)
    cosines = [texts @ np.array([frame.vector for frame in clip.frames]).T for clip in clips]
    if mean_share is None:
        return np.array([each[:, 0] for each in cosines]).T
    return np.array([mean_share * each.mean(axis=1) + (1 - mean_share) * each.max(axis=1) for each in cosines]).T


def picture_scores(similarity: np.ndarray, floor: float = weights.SIGLIP_SCALE.text_floor) -> np.ndarray:
    return weights.SIGLIP_SCALE.text_weight * np.maximum(similarity - floor, 0)


def word_scores(queries: list[str], shots: list, folder: Path) -> dict[str, np.ndarray]:
    """Return, for each kind of words, what it adds at the present weights, as [queries, shots]."""
    source = build_archive(shots, folder)
    videos = (read_video(source.archive, f"{number}.mp4") for number in range(len(shots)))
    lines = [f" {term_line(document)} " for video in videos for document in documents(video)]
    contains = cache(lambda phrase: np.array([f" {' '.join(phrase)} " in line for line in lines]))
    scores = defaultdict(lambda: np.zeros((len(queries), len(shots))))
    for row, text in enumerate(queries):
        for clause in weigh_words(Query(text), parse_query(text), source.index.backend)[0]:
            best = defaultdict(float)
            for phrase, weight in clause.weights.items():
                if kind := KINDS.get(phrase[0].partition("_")[0]):
                    best[kind] = np.maximum(best[kind], weight * contains(phrase))
            for kind, added in best.items():
                scores[kind][row] += added
    return scores


def quality(scores: np.ndarray) -> np.ndarray:
    """Return the mean reciprocal rank, and recall at 1 and at 10. Query n describes clip n modulo their number."""
    own = scores[np.arange(len(scores)), np.arange(len(scores)) % scores.shape[1]]
    ranks = np.where(own > 0, (scores >= own[:, None]).sum(axis=1), np.inf)
    return np.array([np.mean(1 / ranks), np.mean(ranks == 1), np.mean(ranks <= 10)])


def show(name: str, *figures: float) -> None:
    print(f"  {name:52}{'  '.join(f'{figure:.3f}' for figure in figures)}")


def tune_words(pictures: np.ndarray, words: dict[str, np.ndarray]) -> None:
    print("Words, with one frame a clip: mean reciprocal rank, recall at 1, at 10")
    kinds = [kind for kind in ("concepts", "caption", "unsure") if words[kind].any()]
    results = {
        factors: quality(pictures + sum(factor * words[kind] for kind, factor in zip(kinds, factors, strict=True)))
        for factors in product(FACTORS, repeat=len(kinds))
    }
    best = sorted(results, key=lambda factors: -results[factors][0])[:8]
    for factors in ((0,) * len(kinds), (1,) * len(kinds), *best):
        show(", ".join(f"{kind} × {factor}" for kind, factor in zip(kinds, factors, strict=True)), *results[factors])
    present = pictures + sum(words[kind] for kind in kinds)
    for factor in (0.5, 1):
        show(f"present weights, unrelated speech × {factor}", *quality(present + factor * words["speech"]))


def tune_floor(described: np.ndarray, clips: list[Clip]) -> None:
    rows = np.arange(len(described))
    own, others = described[rows, rows % len(clips)], described.copy()
    others[rows, rows % len(clips)] = 0
    present, absent, letters = (
        similarities(each, clips, None) for each in (PRESENT_WORDS, ABSENT_WORDS, random_letters())
    )
    print(
        "Floor, by pictures alone: recall at 10; descriptions above it; present words that find something.\n"
        f"Then those that find nothing: absent words and random letters in {len(clips)} shots; the same, and other "
        "clips' descriptions, in 4"
    )
    for floor in (0.05, 0.055, 0.06, 0.065, 0.07, 0.075, 0.08):
        found = quality(picture_scores(described, floor))[2], np.mean(own > floor), np.mean(present.max(axis=1) > floor)
        in_all = [np.mean(each.max(axis=1) <= floor) for each in (absent, letters)]
        in_four = [np.mean(each.reshape(len(each), -1, 4).max(axis=2) <= floor) for each in (absent, letters, others)]
        show(f"{floor}", *found, *in_all, *in_four)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--captions", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    clips = read_clips(arguments.data / "msrvtt/val.json", captions=arguments.captions)
    queries = [clip.descriptions[number] for number in range(QUERIES_PER_CLIP) for clip in clips]
    described = similarities(queries, clips, None)
    unrelated = (image.captions[0] for image in read_captions(arguments.data / "coco/val.json", "val"))
    with tempfile.TemporaryDirectory() as scratch:
        words = word_scores(queries, [clip.shot() for clip in clips], Path(scratch, "silent"))
        talking = [clip.shot(speech=speech) for clip, speech in zip(clips, unrelated, strict=True)]
        words["speech"] = word_scores(queries, talking, Path(scratch, "speech"))["speech"]
    tune_words(picture_scores(described), words)
    print("MEAN_KEYFRAME_SHARE, with all frames, by pictures alone")
    for share in (0, 0.2, 0.4, 0.6, 0.8, 1):
        show(f"{share}", *quality(picture_scores(similarities(queries, clips, share))))
    tune_floor(described, clips)
    print_cpu_time()


if __name__ == "__main__":
    main()
