from PIL import Image, ImageOps
from skimage import data

from archive.search.same_footage import is_same_footage, make_thumbnails
from archive.search.signatures import Alignment
from tests.archive.search.contract import jpeg, title_card

PHOTOGRAPH = Image.fromarray(data.coffee())


def thumbnails(image, box=(0, 0, 1, 1)):
    return make_thumbnails(jpeg(image), box)


def test_black_bars_do_not_count():
    letterboxed = thumbnails(ImageOps.expand(PHOTOGRAPH, (0, 50)), (0, 0.1, 1, 0.8))
    assert is_same_footage(thumbnails(PHOTOGRAPH), letterboxed, equal_length=False)


def test_two_moments_of_a_pan_are_one_shot_only_if_the_lengths_agree():
    early, late = (thumbnails(PHOTOGRAPH.crop((left, 0, left + 560, 400))) for left in (0, 14))
    assert [is_same_footage(early, late, equal_length=equal) for equal in (True, False)] == [True, False]


def test_equal_lengths_do_not_join_takes_on_one_set_or_cards_of_one_design():
    take = PHOTOGRAPH.copy()
    take.paste(ImageOps.flip(PHOTOGRAPH.crop((250, 100, 350, 200))), (250, 100))
    for one, other in ((PHOTOGRAPH, take), (title_card("The harbour, part 3"), title_card("The harbour, part 8"))):
        assert not is_same_footage(thumbnails(one), thumbnails(other), equal_length=True)


def test_one_animation_does_not_join_cards_with_other_words():
    same_motion = Alignment(picture_difference=0.05, motion=0.2, motion_correlation=0.99)
    three, eight = (thumbnails(title_card(f"The harbour, part {number}")) for number in (3, 8))
    assert not is_same_footage(three, eight, equal_length=True, alignment=same_motion)
