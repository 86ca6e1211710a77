"""Each shot's sound in a few numbers: enough to tell that a cut has moved to another place."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ingest.sound.audio import RATE, Audio, Samples, Soundtrack, is_silent

BANDS = 16
SLICES_A_SECOND = 10
QUIETEST_DB = -90.0

Levels = NDArray[np.float16]

_WINDOW = np.hanning(RATE // SLICES_A_SECOND).astype(np.float32)
_EDGES = (np.geomspace(60, 7600, BANDS + 1) / SLICES_A_SECOND).round().astype(int)  # in bins of the spectrum


def shot_sounds(
    audio: Audio, spans_s: Sequence[tuple[float, float]], progress: Callable[[float], None]
) -> tuple[Levels, Soundtrack | None]:
    """[shots, 2, BANDS] as `summarise` gives them, from the first soundtrack that isn't silent."""
    slices = (int(spans_s[-1][1]) + 1) * SLICES_A_SECOND
    for soundtracks in audio.soundtracks[:1], audio.soundtracks[1:]:  # the others are decoded only if need be
        levels: dict[Soundtrack, Levels] = defaultdict(lambda: np.full((slices, BANDS), QUIETEST_DB, np.float16))
        for soundtrack, start_s, samples in audio.read(soundtracks):
            if not is_silent(samples):
                levels[soundtrack][start_s * SLICES_A_SECOND :][:SLICES_A_SECOND] = band_levels(samples)
            progress(start_s)
        for soundtrack in soundtracks:
            if soundtrack in levels:
                return np.stack([summarise(_during(levels[soundtrack], *span)) for span in spans_s]), soundtrack
    return np.full((len(spans_s), 2, BANDS), QUIETEST_DB, np.float16), next(iter(audio.soundtracks), None)


def band_levels(samples: Samples) -> Levels:
    """[slices, BANDS] in decibels below full scale."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, len(_WINDOW)) * _WINDOW)) / _WINDOW.sum()
    power = np.add.reduceat(spectra**2, _EDGES, axis=1)[:, :BANDS]
    return np.asarray(10 * np.log10(power + 10 ** (QUIETEST_DB / 10)), np.float16)


def summarise(levels: Levels) -> Levels:
    """[2, BANDS]: the background, which is heard between words, and the foreground."""
    return np.percentile(levels.astype(np.float32), (15, 85), axis=0).astype(np.float16)


def _during(levels: Levels, start_s: float, end_s: float) -> Levels:
    first = int(start_s * SLICES_A_SECOND)
    return levels[first : max(int(end_s * SLICES_A_SECOND), first + 1)]
