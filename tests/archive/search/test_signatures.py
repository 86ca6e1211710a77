"""Signatures tell a copy from another take by what moves in it."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from archive.search.signatures import align, decode_signature
from tests.archive.search.takes import studio_take
from tests.ingest.films import CAT, view
from tests.ingest.test_signature import record


def aligned(*signatures):
    return align(*(decode_signature(each.png, each.step_s) for each in signatures))


def with_logo_and_banner(frame):
    marked = (255 * (frame / 255) ** 0.8).astype(np.uint8)
    marked[6:16, 130:152], marked[100:112, 10:110] = 255, 20
    return marked


TAKE = studio_take(1, 100)
COPIES = {
    "trimmed": lambda: record(TAKE[17:66]),
    "half the rate": lambda: record(TAKE[::2], rate=12.5),
    "sped up": lambda: record(TAKE, rate=25 * 25 / 24),
    "branded": lambda: record(map(with_logo_and_banner, TAKE)),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_has_the_same_motion(kind):
    assert aligned(record(TAKE), COPIES[kind]()).is_same_motion


def test_another_take_has_different_motion():
    alignment = aligned(record(TAKE), record(studio_take(2, 100)))
    assert (alignment.is_same_motion, alignment.is_different_motion) == (False, True)


def test_an_excerpt_is_found_in_a_long_shot_unless_it_is_too_short():
    frames = studio_take(3, 400)
    whole, excerpt = record(frames, rate=5), record(frames[203:281], rate=5)
    assert whole.step_s == 4 * excerpt.step_s
    assert aligned(excerpt, whole).is_same_motion
    assert aligned(record(frames[203:213], rate=5), whole) is None


def test_the_next_part_of_a_slow_pan_is_no_copy():
    pan = [view(CAT, x=number / 200) for number in range(100)]
    assert not aligned(record(pan[:50]), record(pan[50:])).is_same_motion


def test_a_still_picture_or_a_fade_decides_nothing():
    fade = record([(view(CAT) * share).astype(np.uint8) for share in np.linspace(0.3, 1, 40)])
    alignment = aligned(record([view(CAT)] * 40), fade)
    assert (alignment.is_same_motion, alignment.is_different_motion) == (False, False)


def test_other_titles_over_one_backdrop_are_no_copies():
    def titled(frame, text):
        image = Image.fromarray(frame)
        ImageDraw.Draw(image).text((80, 50), text, "white", ImageFont.load_default(22), "mm")
        return np.asarray(image)

    harbour, winter = (record(titled(frame, text) for frame in TAKE[:40]) for text in ("The harbour", "Winter"))
    assert not aligned(harbour, winter).is_same_motion


def test_a_damaged_signature_is_none():
    assert decode_signature(record(TAKE).png[:200], 1 / 8) is None
