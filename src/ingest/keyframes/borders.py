"""Find black bars around the picture: letterbox, pillarbox or both."""

import numpy as np
from numpy.typing import NDArray

from ingest.keyframes.blank import MAX_BLACK_LEVEL
from ingest.results import Box

_MAX_BAR_SHARE = 0.4  # of the frame; a scope film in an upright frame has 0.38 on each side
_MIN_EDGE_SHARE = 0.4  # of a bar's inner edge must meet lit picture
_BLOCK_LINES = 16  # compression spreads ripples from an edge this far into its bar
_MAX_RINGING_SHARE = 0.125  # of the step in brightness at the edge
_MIN_TEXT_CONTRAST = 48  # grey levels above black, which no noise reaches


class BorderFinder:
    """Finds bars by their straight inner edge. In a scene too dark to show one, earlier bars hold if still black."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], tuple[tuple[int, int], tuple[int, int]]] = {}  # for each frame size

    def picture_box(self, grey: NDArray[np.uint8]) -> Box:
        """Return the area inside the bars. `grey` is each pixel's brightest channel, as deep blue has black's luma."""
        height, width = grey.shape
        rows, columns = self._known.get(grey.shape, ((0, 0), (0, 0)))
        left, right = _bars(grey.T, columns)
        top, bottom = _bars(grey[:, left : width - right], rows)
        if top or bottom:  # in a window box, the sides' edges show only between the top and bottom bars
            left, right = _bars(grey[top : height - bottom].T, columns)
        self._known[grey.shape] = (top, bottom), (left, right)
        box = left / width, top / height, 1 - (left + right) / width, 1 - (top + bottom) / height
        return round(box[0], 4), round(box[1], 4), int(box[2] * 1e4) / 1e4, int(box[3] * 1e4) / 1e4


def _bars(lines: NDArray[np.uint8], known: tuple[int, int]) -> tuple[int, int]:
    """Return how many lines at the start and at the end are bars. `known` is the last keyframe's answer."""
    count = len(lines)
    rim = min(lines[: count // 100 + 1], lines[-(count // 100) - 1 :], key=np.mean)
    black, spread = np.median(rim), np.subtract(*np.percentile(rim, (75, 25)))
    if black > MAX_BLACK_LEVEL:
        return 0, 0
    lit = (lines > black + 6 + 2 * min(spread, 8)).mean(1)
    ends = lit, lit[::-1]
    levels = lines.mean(1) - black
    found = [_bar_size(lit, levels), _bar_size(lit[::-1], levels[::-1])]
    for side in (0, 1):  # subtitles, a logo or a dark scene can hide one bar's edge; its twin shows where it is
        twin = found[1 - side]
        if twin and not found[side] and _is_dark(ends[side], twin):
            found[side] = twin
    if not any(found) and all(map(_is_dark, ends, known)):
        start, end = (max(size - _edge_blur_lines(count), 0) for size in known)
        brightest = max(lines[:start].max(initial=0), lines[count - end :].max(initial=0))
        return (
            known if brightest < black + _MIN_TEXT_CONTRAST else (0, 0)
        )  # a title may reach beyond the picture that came before
    return found[0], found[1]


def _bar_size(lit: NDArray[np.float64], levels: NDArray[np.float64]) -> int:
    """Return the lines in the bar at the start, or 0.

    `lit` is the share of each line that isn't black, and `levels` is each line's mean brightness above black.
    """
    size = int(np.argmax(lit > 0.05))
    size += _ringing_lines(levels[size : size + _BLOCK_LINES + 2])
    edge = lit[size : size + _edge_blur_lines(len(lit)) + 1]
    if not 2 <= size <= _MAX_BAR_SHARE * len(lit) or edge.max() < _MIN_EDGE_SHARE:
        return 0
    size += int(np.argmax(edge >= 0.8 * edge.max()))
    # Lettering on black has a straight edge too, but black behind it or between its strokes.
    behind = lit[size : size + len(lit) // 6]
    return size if np.percentile(behind, 10) > (0.7 if size > 0.36 * len(lit) else 0.2) else 0


def _ringing_lines(levels: NDArray[np.float64]) -> int:
    """Return how many lines at the start are faint ripples before a sharp edge. A gradual rise gives 0."""
    steps = levels[2:] - levels[:-2]  # over two lines, as scaling puts an edge inside one
    is_edge = steps > 0.6 * levels.max()
    if not is_edge.any():
        return 0
    last = int(is_edge.argmax())
    return last + 1 if levels[: last + 1].max() < _MAX_RINGING_SHARE * steps[last] else 0


def _edge_blur_lines(lines: int) -> int:
    """Return the number of lines over which scaling and JPEG spread an edge."""
    return 2 + lines // 200


def _is_dark(lit: NDArray[np.float64], size: int) -> bool:
    return size == 0 or bool(lit[:size].mean() < 0.15)
