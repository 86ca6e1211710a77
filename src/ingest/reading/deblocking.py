"""When H.264's deblocking filter, a sixth of decoding, can be left out. docs/ingest.md gives the cost in quality."""

from fractions import Fraction
from itertools import pairwise

from av.video.stream import VideoStream

LEAST_WIDTH = 1920  # keyframes are scaled down, which smooths much as the filter would
LEAST_BITS_A_PIXEL = 0.08  # the finer the quantiser, the less the filter does
LONGEST_GROUP_FRAMES = 300  # the error builds up until the next keyframe


def needs_deblocking(track: VideoStream, rate: Fraction) -> bool:
    """True too where the header doesn't tell."""
    if track.width < LEAST_WIDTH or (track.bit_rate or 0) < LEAST_BITS_A_PIXEL * track.width * track.height * rate:
        return True
    keyframes = [number for number, entry in enumerate(track.index_entries) if entry.is_keyframe]
    if not keyframes or len(track.index_entries) != track.frames:
        return True
    return any(end - start > LONGEST_GROUP_FRAMES for start, end in pairwise([*keyframes, track.frames]))
