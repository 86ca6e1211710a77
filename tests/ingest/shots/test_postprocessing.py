import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.shots.boundary import DetectionCounts, match_boundaries
from ingest.shots.postprocessing import BoundaryExtractor

# Cut, gradual and matte scores: picture, cut, weaker cut, transition, doubtful transition and a cut in one, black.
SCORES = {
    ".": (0, 0, 0),
    "|": (0.9, 0, 0),
    ":": (0.6, 0, 0),
    "~": (0, 1, 0),
    "?": (0, 0.5, 0),
    "!": (0.9, 0.5, 0),
    "#": (0, 0, 1),
    "[": (0.9, 0, 1),
}


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (".....|..|.....", [(5, 5), (8, 8)]),
        (".....:|.....", [(6, 6)]),
        (".....~~?~~.....", [(5, 10)]),
        (".....????.....", []),
        (".....?!???!?.....", [(6, 6), (10, 10)]),
        (".....~~######~~.....", [(5, 15)]),
        (".....[#####~~.....", [(5, 13)]),
        (".....~~......~~.....", [(5, 7), (13, 15)]),
        (".....[#####|.....", [(5, 5), (11, 11)]),
        (".....~~" + "#" * 30 + "~~.....", [(5, 7), (37, 39)]),
        ("####~~.....~~####", []),
    ],
)
def test_scores_become_boundaries(frames, expected):
    extractor = BoundaryExtractor(frame_rate=10)
    found = [boundary for frame in frames for boundary in extractor.push(*SCORES[frame])] + extractor.finish()
    assert [(boundary.first, boundary.end) for boundary in found] == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(list(SCORES)), st.integers(1, 30)), max_size=20))
def test_boundaries_come_in_order_and_never_before_what_was_settled(runs):
    extractor, end = BoundaryExtractor(frame_rate=5), 0
    frames = "".join(frame * count for frame, count in runs)
    for index, frame in enumerate([*frames, None]):
        settled = extractor.settled
        assert index - settled <= 120  # so waiting frames are bounded
        for boundary in extractor.push(*SCORES[frame]) if frame else extractor.finish():
            assert max(settled, end, 1) <= boundary.first <= boundary.end <= len(frames)
            end = boundary.end


def test_a_second_boundary_in_one_span_is_false():
    assert match_boundaries([1.05, 2.2, 2.8, 7], [(1, 1), (2, 3), (5, 5)], tolerance=0.09) == DetectionCounts(
        hits=2, false=2, missed=1
    )
