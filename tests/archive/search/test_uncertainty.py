import pytest

from archive.search.uncertainty import caption_uncertainty
from archive.sidecar import Caption, Concept, Keyframe

DOG_ON_GRASS = [Concept(label="grass", score=0.9, prominence=0.1), Concept(label="dog", score=0.8, prominence=0.75)]


def uncertainty_of(text, confidence, concepts=DOG_ON_GRASS):
    caption = Caption(text=text, confidence=confidence) if text else None
    frame = Keyframe(time_s=0, frame=0, image="a.jpg", picture_box=(0, 0, 1, 1), caption=caption, concepts=concepts)
    return caption_uncertainty(frame)


def test_leaving_out_the_subject_raises_the_doubt():
    mentioned, ignored = uncertainty_of("Two Dogs.", 0.6), uncertainty_of("A field of grass.", 0.6)
    assert (mentioned.score, ignored.score) == pytest.approx((1 - 0.48 - 0.2 * 0.6, 1 - 0.48 - 0.2 * 0.09))
    assert (mentioned.reasons, ignored.reasons) == ([], ["it leaves out “dog”, which draws the eye"])


def test_without_concepts_confidence_decides():
    unsure = uncertainty_of("A dog.", 0.25, concepts=[])
    assert (unsure.score, unsure.reasons) == (0.75, ["the model was unsure"])


def test_no_caption_is_no_doubt():
    assert uncertainty_of(None, 0) is None
