"""Measure each shot's loudness by frequency band, which shows when a cut moves to another place."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ingest.sound.audio import SAMPLE_RATE, AudioReader, Samples, Soundtrack, is_silent

BANDS = 16
SLICES_PER_SECOND = 10
MIN_LEVEL_DB = -90.0

Levels = NDArray[np.float16]

_WINDOW = np.hanning(SAMPLE_RATE // SLICES_PER_SECOND).astype(np.float32)
_BAND_EDGES = (np.geomspace(60, 7600, BANDS + 1) / SLICES_PER_SECOND).round().astype(int)  # in bins of the spectrum


def shot_levels(
    audio: AudioReader, spans_s: Sequence[tuple[float, float]], progress: Callable[[float], None]
) -> tuple[Levels, Soundtrack]:
    """Return [shots, 2, BANDS] in decibels for the first soundtrack that isn't silent, and that soundtrack."""
    slices = (int(spans_s[-1][1]) + 1) * SLICES_PER_SECOND
    for soundtracks in audio.soundtracks[:1], audio.soundtracks[1:]:  # the others are decoded only if need be
        levels: dict[Soundtrack, Levels] = defaultdict(lambda: np.full((slices, BANDS), MIN_LEVEL_DB, np.float16))
        for soundtrack, start_s, samples in audio.read_mono(soundtracks):
            if not is_silent(samples):
                levels[soundtrack][start_s * SLICES_PER_SECOND :][:SLICES_PER_SECOND] = band_levels(samples)
            progress(start_s)
        for soundtrack in soundtracks:
            if soundtrack in levels:
                return np.stack(
                    [summarise_levels(_levels_between(levels[soundtrack], *span)) for span in spans_s]
                ), soundtrack
    return np.full((len(spans_s), 2, BANDS), MIN_LEVEL_DB, np.float16), next(iter(audio.soundtracks), ())


def band_levels(samples: Samples) -> Levels:
    """Return [slices, BANDS] in decibels below full scale."""
    spectra = np.abs(np.fft.rfft(samples.reshape(-1, len(_WINDOW)) * _WINDOW)) / _WINDOW.sum()
    power = np.add.reduceat(spectra**2, _BAND_EDGES, axis=1)[:, :BANDS]
    return np.asarray(10 * np.log10(power + 10 ** (MIN_LEVEL_DB / 10)), np.float16)


def summarise_levels(levels: Levels) -> Levels:
    """Return [2, BANDS]: the 15th percentile, which is the background between words, and the 85th."""
    return np.percentile(levels.astype(np.float32), (15, 85), axis=0).astype(np.float16)


def _levels_between(levels: Levels, start_s: float, end_s: float) -> Levels:
    first = int(start_s * SLICES_PER_SECOND)
    return levels[first : max(int(end_s * SLICES_PER_SECOND), first + 1)]
