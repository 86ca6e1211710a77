"""Takes on one set, which differ only in how their figures move."""

import numpy as np

from tests.ingest.films import ASTRONAUT, COFFEE, view


def studio_take(seed, frames):
    """Return RGB frames in which three figures sway at random before a fixed background."""
    rng, figure = np.random.default_rng(seed), view(ASTRONAUT, size=(36, 50))
    take, turns = np.repeat(view(COFFEE)[None], frames, axis=0), np.arange(0, frames + 8, 8)
    for place in (16, 62, 108):
        lefts, tops = (np.interp(range(frames), turns, rng.uniform(-6, 6, len(turns))).astype(int) for _ in "xy")
        for frame, left, top in zip(take, place + lefts, 32 + tops, strict=True):
            frame[top : top + 50, left : left + 36] = figure
    return list(take)
