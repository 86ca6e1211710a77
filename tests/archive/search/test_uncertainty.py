import pytest

from archive.search.uncertainty import doubt
from archive.sidecar import Caption, Concept, Keyframe

DOG_ON_GRASS = [Concept(label="grass", score=0.9, prominence=0.1), Concept(label="dog", score=0.8, prominence=0.75)]


def doubt_of(text, confidence, concepts=DOG_ON_GRASS):
    caption = Caption(text=text, confidence=confidence) if text else None
    frame = Keyframe(time_s=0, frame=0, image="a.jpg", picture_box=(0, 0, 1, 1), caption=caption, concepts=concepts)
    return doubt(frame)


def test_leaving_out_the_subject_raises_the_doubt():
    named, ignored = doubt_of("Two Dogs.", 0.6), doubt_of("A field of grass.", 0.6)
    assert (named.score, ignored.score) == pytest.approx((1 - 0.48 - 0.2 * 0.6, 1 - 0.48 - 0.2 * 0.09))
    assert (named.reasons, ignored.reasons) == ([], ["it leaves out “dog”, which draws the eye"])


def test_without_concepts_confidence_decides():
    unsure = doubt_of("A dog.", 0.25, concepts=[])
    assert (unsure.score, unsure.reasons) == (0.75, ["the model was unsure"])


def test_no_caption_is_no_doubt():
    assert doubt_of(None, 0) is None
