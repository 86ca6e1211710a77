"""Fits the map from the multilingual MiniLM into SigLIP 2's space, and measures search in other languages.

    python -m benchmarks.search_languages ../shared/data [--fit]

The map is fitted on the project's English sentences. The queries, in search_translations.csv, are model-written
translations of captions of the 300 pictures in coco/val.json, and the pictures alone are ranked.
"""

import argparse
import csv
from importlib.resources import files
from pathlib import Path

import numpy as np

from archive.search import weights
from benchmarks.search_data import CPU, print_cpu_time, read_clips
from captioner.config import SIGLIP
from captioner.data.text_embeddings import text_embeddings
from captioner.paths import cache_folder
from shotscribe.searching.multilingual import MINILM_TO_SIGLIP, load_multilingual_minilm, search_vectors
from shotscribe.searching.siglip_queries import debias_query_vectors

TRANSLATIONS = Path(__file__).with_name("search_translations.csv")
RIDGE_PENALTY = 1


def siglip_vectors(texts: list[str]) -> np.ndarray:
    return text_embeddings(texts, SIGLIP, cache_folder(), CPU).numpy()


def fit_map(minilm: np.ndarray, siglip: np.ndarray) -> np.ndarray:
    """Return the ridge regression onto the SigLIP 2 vectors less their mean, with its bias as the last row.

    The mean is left out because it favours the same pictures for every query.
    """
    mean = minilm.mean(axis=0)
    inputs, targets = minilm - mean, siglip - siglip.mean(axis=0)
    matrix = np.linalg.solve(inputs.T @ inputs + RIDGE_PENALTY * np.eye(len(mean)), inputs.T @ targets)
    return np.vstack([matrix, -mean @ matrix])


def measure(queries: np.ndarray, pictures: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Return for each query: a first hit, the reciprocal rank, its picture above the floor, the share of others so."""
    cosines = queries / np.linalg.norm(queries, axis=1, keepdims=True) @ pictures.T
    rows = np.arange(len(answers))
    ranks = (cosines >= cosines[rows, answers][:, None]).sum(axis=1)
    above = cosines > weights.SIGLIP_SCALE.text_floor
    own = above[rows, answers]
    return np.column_stack([ranks == 1, 1 / ranks, own, (above.sum(axis=1) - own) / (len(pictures) - 1)])


def validate(data: Path) -> None:
    clips = read_clips(data / "coco/val.json", captions=False)
    numbers = {clip.paths[0].name: number for number, clip in enumerate(clips)}
    pictures = np.array([clip.frames[0].vector for clip in clips])
    with TRANSLATIONS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    translated, english = [row["text"] for row in rows], [clip.descriptions[0] for clip in clips]
    languages = np.array([row["language"] for row in rows] + ["en"] * len(english))
    answers = np.array([numbers[row["file_name"]] for row in rows] + list(range(len(english))))
    siglip = np.vstack([siglip_vectors(translated), siglip_vectors(english)])
    groups = {language: languages == language for language in np.unique(languages)} | {"not en": languages != "en"}
    methods = {"SigLIP 2": debias_query_vectors(siglip), "With MiniLM": search_vectors(translated + english, siglip)}
    for method, vectors in methods.items():
        print(f"{method}: queries, recall at 1, mean reciprocal rank, right and wrong pictures above the floor")
        results = measure(vectors, pictures, answers)
        for name, chosen in groups.items():
            print(f"  {name:8}{chosen.sum():4}", *(f"{figure:.3f}" for figure in results[chosen].mean(0)), sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fit", action="store_true", help="write the map again")
    arguments = parser.parse_args()
    if arguments.fit:
        sentences = (files("captioner.training") / "data/sentences.txt").read_text("utf-8").splitlines()
        matrix = fit_map(load_multilingual_minilm()(sentences), siglip_vectors(sentences))
        np.save(MINILM_TO_SIGLIP, matrix.astype(np.float16))
    validate(arguments.data)
    print_cpu_time()


if __name__ == "__main__":
    main()
