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
from programmes import SIZE, Programme, compose, sources
from scipy.optimize import minimize

from archive.sidecar import Source
from ingest.sound.ambience import band_levels, summarise
from ingest.sound.audio import RATE
from shotscribe.pipeline.process.executor import Pipeline
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.scenes import grouping
from shotscribe.pipeline.scenes.similarity import THUMBNAIL, ShotFeatures, layout, palette, texture
from shotscribe.settings import Settings

FRAME_RATE = 10
BOUNDARY_WEIGHT = 1.7  # against a cut within a scene: it evens out precision and recall


def shown(take, grey):
    return take.image.convert("L").convert("RGB") if grey else take.image


class Describer:
    """Each picture goes through the model once."""

    def __init__(self, vectors):
        self._vectors = vectors
        self.look = cache(self._look)

    def traits(self, programme):
        looks = zip(*(self.process_if_due(take, programme.grey) for take in programme.takes), strict=True)
        sounds = np.stack([summarise(band_levels(sound)) for sound in programme.sounds]).astype(np.float32)
        return ShotFeatures(*map(np.stack, looks), sounds)

    def _look(self, take, grey):
        image = shown(take, grey)
        key = hashlib.sha256(image.tobytes()).hexdigest()
        if key not in self._vectors:
            contents = captioner().describe([image], captions=False)[0].contents
            self._vectors[key] = contents.vector if contents else np.full(384, np.nan, np.float32)
        thumbnail = image.resize(THUMBNAIL, Image.Resampling.BOX)
        return palette(thumbnail), texture(thumbnail), layout(thumbnail), self._vectors[key]


@cache
def captioner():
    from captioner.inference import Captioner

    return Captioner.load("default", "auto")


def without_vectors(traits):
    return replace(traits, vectors=traits.vectors * np.nan)


def f1(counts):
    right, found, true = np.sum(counts, axis=0)
    return f"{2 * right / (found + true):.2f} (precision {right / max(found, 1):.2f}, recall {right / true:.2f})"


def score(programmes, describer):
    counts = defaultdict(lambda: ([], []))
    for programme in programmes:
        traits, true = describer.traits(programme), set(programme.starts[1:])
        kinds = ["all", f"sound: {programme.sound}", f"views: {'loose' if programme.loose else 'overlapping'}"]
        for column, each in enumerate([traits, without_vectors(traits)]):
            found = set(grouping.scene_starts(each)[1:])
            for kind in [*kinds, *["black and white"] * programme.grey]:
                counts[kind][column].append((len(found & true), len(found), len(true)))
    for kind, (with_vectors, without) in sorted(counts.items()):
        print(f"{kind:28} F1 {f1(with_vectors)}; without vectors {f1(without)}")


def fitting_set(data, pool):
    """Beside ordinary programmes: single scenes, runs of unrelated shots, and the real edits whole."""
    for seed in range(180):
        yield compose(data, "tune", pool, seed, scenes=(1, 2, 4, 6, 7)[seed % 5])
    for seed in range(12):
        whole = compose(data, "tune", pool, 1000 + seed)
        takes, sounds = ([part[start] for start in whole.starts] for part in (whole.takes, whole.sounds))
        yield replace(whole, takes=takes, sounds=sounds, starts=list(range(len(takes))))
    for source in pool:
        if source.is_edit:
            yield from [Programme(source.takes, [take.sound for take in source.takes], [0], "", False, True)] * 8


def with_one_subject(examples):
    """Composed scenes differ in subject, but a real film's mostly show people. So half get a subject in common."""
    chance = np.random.default_rng(0)
    for traits, starts in examples:
        subject = np.nan_to_num(examples[chance.integers(len(examples))][0].vectors[0])
        vectors = traits.vectors + subject * chance.choice((0, 1)) * chance.uniform(0.5, 1.5)
        yield replace(traits, vectors=vectors / np.linalg.norm(vectors, axis=1, keepdims=True)), starts


def fit(examples):
    """Logistic regression, through the maximum that `bonds` takes."""
    evidence = [grouping.gather(traits) for traits, _ in examples]
    signs = np.concatenate([np.where(np.isin(range(1, len(traits)), starts), -1, 1) for traits, starts in examples])

    def loss(values):
        odds = np.concatenate([grouping.bonds(each, grouping.Weights(*values)) for each in evidence])
        return (
            np.average(np.logaddexp(0, -signs * odds), weights=np.where(signs < 0, BOUNDARY_WEIGHT, 1))
            + 3e-5 * values @ values
        )

    best = minimize(loss, grouping.WITH_VECTORS, method="L-BFGS-B", options={"maxiter": 30})
    return grouping.Weights(*best.x.round(2).tolist())


def encode(programme, path):
    """Each shot drifts a little."""
    with av.open(path, "w") as container:
        picture = container.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"}, width=SIZE[0], height=SIZE[1])
        track = container.add_stream("aac", RATE, layout="mono") if programme.sound != "none" else None
        for take, sound in zip(programme.takes, programme.sounds, strict=True):
            for number in range(len(sound) * FRAME_RATE // RATE):
                box = number / 4, 3, SIZE[0] - 10 + number / 4, SIZE[1] - 3
                view = shown(take, programme.grey).resize(SIZE, Image.Resampling.BILINEAR, box)
                container.mux(picture.encode(av.VideoFrame.from_image(view)))
        container.mux(picture.encode())
        if track:
            frame = av.AudioFrame.from_ndarray(np.concatenate(programme.sounds)[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(track.encode(frame) + track.encode())
    return path


def through_the_pipeline(programmes):
    pipeline, counts = Pipeline(Settings(stages="concepts,scenes"), lambda _: None), []
    for programme in programmes:
        with tempfile.TemporaryDirectory() as folder:
            video = encode(programme, Path(folder, "programme.mp4"))
            source = Source(key="a", uri="a", version="1", bytes=1)
            task = Annotate(["shots", "concepts", "scenes"], source, None, video, Path(folder), "assets/")
            sidecar = pipeline.annotate(task)
        true_s = np.cumsum([0, *map(len, programme.sounds)])[programme.starts[1:]] / RATE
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
    describer = Describer(shelve.open(arguments.keep) if arguments.keep else {})  # noqa: SIM115
    if arguments.fit:
        examples = [(describer.traits(programme), programme.starts) for programme in fitting_set(data, pool)]
        print("WITH_VECTORS =", fit(list(with_one_subject(examples))))
        print(
            "WITHOUT_VECTORS =",
            fit([(without_vectors(traits), starts) for traits, starts in examples])._replace(vector=0),
        )
    elif arguments.videos:
        through_the_pipeline(compose(data, split, pool, seed) for seed in range(arguments.videos))
    else:
        score((compose(data, split, pool, seed) for seed in range(126)), describer)


if __name__ == "__main__":
    main()
