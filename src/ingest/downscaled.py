"""The small copies of a frame, which shot detection, keyframe selection and motion estimation share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # height, width, RGB


class DownscaledFrame(NamedTuple):
    """Two small RGB copies of a frame. Only keyframes are converted at a larger size."""

    time_s: float
    small: Pixels  # 192×128, which still shows blur and lettering
    tiny: Pixels  # 48×32, for the network
    skipped: bool = False  # not decoded: the pixels are those of the frame before
