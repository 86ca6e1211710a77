"""Scene boundaries on composed programmes. A boundary counts only at exactly the right cut.

python benchmarks/scenes.py ../shared/data               # grouping alone, on many programmes
python benchmarks/scenes.py ../shared/data --videos 7    # a few of them encoded, through the whole pipeline
python benchmarks/scenes.py ../shared/data --fit         # the weights, from the other split
"""

import argparse
import hashlib
import shelve
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image
from programmes import SIZE, Programme, compose_programme, sources
from scipy.optimize import minimize

from archive.sidecar import Source
from captioner.config import SIGLIP
from ingest.sound.audio import SAMPLE_RATE
from ingest.sound.levels import band_levels, summarise_levels
from shotscribe.pipeline.process.executor import StageExecutor
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.scenes import grouping
from shotscribe.pipeline.scenes.similarity import (
    THUMBNAIL_SIZE,
    ShotFeatures,
    brightness_layout,
    colour_histogram,
    edge_histogram,
)
from shotscribe.settings import Settings

FRAME_RATE = 10
BOUNDARY_WEIGHT = 1.7  # against a cut within a scene: it evens out precision and recall


def shot_image(shot, grey):
    return shot.image.convert("L").convert("RGB") if grey else shot.image


class FeatureExtractor:
    """Computes shots' features, running the model once for each picture."""

    def __init__(self, vectors):
        self._vectors = vectors
        self.picture_features = cache(self._picture_features)

    def shot_features(self, programme):
        rows = zip(*(self.picture_features(shot, programme.grey) for shot in programme.shots), strict=True)
        sounds = np.stack([summarise_levels(band_levels(sound)) for sound in programme.sounds]).astype(np.float32)
        return ShotFeatures(*map(np.stack, rows), sounds, SIGLIP)

    def _picture_features(self, shot, grey):
        image = shot_image(shot, grey)
        key = hashlib.sha256(image.tobytes()).hexdigest()
        if key not in self._vectors:
            contents = captioner().describe([image], captions=False)[0].contents
            self._vectors[key] = contents.vector if contents else np.full(768, np.nan, np.float32)
        thumbnail = image.resize(THUMBNAIL_SIZE, Image.Resampling.BOX)
        return colour_histogram(thumbnail), edge_histogram(thumbnail), brightness_layout(thumbnail), self._vectors[key]


@cache
def captioner():
    from captioner.inference import Captioner

    return Captioner.load("default", "auto", captions=False)


def without_vectors(features):
    return replace(features, vectors=features.vectors * np.nan)


def f1(counts):
    right, found, true = np.sum(counts, axis=0)
    return f"{2 * right / (found + true):.2f} (precision {right / max(found, 1):.2f}, recall {right / true:.2f})"


def score(programmes, extractor):
    counts = defaultdict(lambda: ([], []))
    for programme in programmes:
        features, true = extractor.shot_features(programme), set(programme.starts[1:])
        kinds = ["all", f"sound: {programme.sound}", f"views: {'loose' if programme.loose else 'overlapping'}"]
        for column, each in enumerate([features, without_vectors(features)]):
            found = set(grouping.scene_starts(each)[1:])
            for kind in [*kinds, *["black and white"] * programme.grey]:
                counts[kind][column].append((len(found & true), len(found), len(true)))
    for kind, (with_vectors, without) in sorted(counts.items()):
        print(f"{kind:28} F1 {f1(with_vectors)}; without vectors {f1(without)}")


def fitting_set(data, pool):
    """Yield ordinary programmes, single scenes, runs of unrelated shots, and the real edits whole."""
    for seed in range(180):
        yield compose_programme(data, "tune", pool, seed, scenes=(1, 2, 4, 6, 7)[seed % 5])
    for seed in range(12):
        whole = compose_programme(data, "tune", pool, 1000 + seed)
        shots, sounds = ([part[start] for start in whole.starts] for part in (whole.shots, whole.sounds))
        yield replace(whole, shots=shots, sounds=sounds, starts=list(range(len(shots))))
    for source in pool:
        if source.is_edit:
            yield from [Programme(source.shots, [shot.sound for shot in source.shots], [0], "", False, True)] * 8


def fit(examples):
    """Fit the weights by logistic regression, through the maximum that `same_scene_log_odds` takes."""
    similarities = [grouping.collect_similarities(features) for features, _ in examples]
    signs = np.concatenate([np.where(np.isin(range(1, len(features)), starts), -1, 1) for features, starts in examples])

    def loss(values):
        odds = np.concatenate([grouping.same_scene_log_odds(each, grouping.Weights(*values)) for each in similarities])
        return (
            np.average(np.logaddexp(0, -signs * odds), weights=np.where(signs < 0, BOUNDARY_WEIGHT, 1))
            + 3e-5 * values @ values
        )

    best = minimize(loss, grouping.WITH_CLASSIC_VECTORS, method="L-BFGS-B", options={"maxiter": 30})
    return grouping.Weights(*best.x.round(2).tolist())


def encode(programme, path):
    """Write a programme as a video in which each shot drifts a little."""
    with av.open(path, "w") as container:
        picture = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"}, width=SIZE[0], height=SIZE[1])
        track = container.add_stream("aac", SAMPLE_RATE, layout="mono") if programme.sound != "none" else None
        for shot, sound in zip(programme.shots, programme.sounds, strict=True):
            for number in range(len(sound) * FRAME_RATE // SAMPLE_RATE):
                box = number / 4, 3, SIZE[0] - 10 + number / 4, SIZE[1] - 3
                view = shot_image(shot, programme.grey).resize(SIZE, Image.Resampling.BILINEAR, box)
                container.mux(picture.encode(av.VideoFrame.from_image(view)))
        container.mux(picture.encode())
        if track:
            frame = av.AudioFrame.from_ndarray(np.concatenate(programme.sounds)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            container.mux(track.encode(frame) + track.encode())
    return path


def score_encoded_videos(programmes):
    pipeline, counts = StageExecutor(Settings(stages="concepts,scenes"), lambda _: None), []
    for programme in programmes:
        with tempfile.TemporaryDirectory() as folder:
            video = encode(programme, Path(folder, "programme.mp4"))
            source = Source(key="a", uri="a", version="1", bytes=1)
            task = Annotate(["shots", "concepts", "scenes"], source, None, video, Path(folder), "assets/")
            sidecar = pipeline.annotate(task)
        true_s = np.cumsum([0, *map(len, programme.sounds)])[programme.starts[1:]] / SAMPLE_RATE
        found_s = np.array([scene.start_s for scene in sidecar.scenes[1:]])
        counts.append((sum((abs(found_s - time_s) < 0.25).any() for time_s in true_s), len(found_s), len(true_s)))
    print(f"F1 {f1(counts)} over {sum(count[2] for count in counts)} boundaries")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["tune", "test"], default="test")
    parser.add_argument("--videos", type=int)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--keep", help="a file that keeps the pictures' vectors between runs of one model")
    arguments = parser.parse_args()
    data, split = arguments.data, "tune" if arguments.fit else arguments.split
    pool = sources(data, split)
    extractor = FeatureExtractor(shelve.open(arguments.keep) if arguments.keep else {})  # noqa: SIM115
    if arguments.fit:
        examples = [(extractor.shot_features(programme), programme.starts) for programme in fitting_set(data, pool)]
        print("WITH_SIGLIP_VECTORS =", fit(examples))
        plain = [(without_vectors(features), starts) for features, starts in examples]
        print("WITHOUT_VECTORS =", fit(plain)._replace(vector=0))
    elif arguments.videos:
        score_encoded_videos(compose_programme(data, split, pool, seed) for seed in range(arguments.videos))
    else:
        score((compose_programme(data, split, pool, seed) for seed in range(126)), extractor)


if __name__ == "__main__":
    main()
