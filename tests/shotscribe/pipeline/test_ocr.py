import socket

import pytest
from PIL import Image, ImageDraw, ImageFont

from shotscribe.pipeline.ocr import TextLine, TextReader, in_reading_order
from tests.ingest.films import CAT, COFFEE, photograph


@pytest.fixture(scope="module")
def reader():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the models must come from the wheel"))
        yield TextReader()


def lettered(image, *lines):
    for text, place, size_px in lines:
        ImageDraw.Draw(image).text(place, text, "white", ImageFont.load_default(size_px))
    return image


def test_a_slide_is_read_in_order_down_to_its_small_print(reader):
    rows = ["Tides follow the moon", "Spring tides are highest", "Neap tides are lowest"]
    small = [(text, (100, 300 + 24 * number), 14) for number, text in enumerate(rows)]
    lines = reader.read(lettered(Image.new("RGB", (1280, 720), "navy"), ("Harbour Life 1974", (320, 72), 72), *small))
    assert [line.text for line in lines] == ["Harbour Life 1974", *rows]
    assert lines[0].box == pytest.approx((0.25, 0.11, 0.43, 0.11), abs=0.04)


@pytest.mark.parametrize("size", [(160, 120), (405, 720)])
def test_small_and_upright_frames(reader, size):
    lines = reader.read(lettered(Image.new("L", size), ("THE END", (20, 40), size[0] // 7)))
    assert [line.text for line in lines] == ["THE END"]


def test_pictures_without_lettering_give_none(reader):
    images = photograph(CAT), photograph(COFFEE), Image.new("RGB", (640, 360)), photograph(CAT).resize((900, 2))
    assert [reader.read(image) for image in images] == [[]] * 4


def test_words_side_by_side_are_one_line_and_columns_are_not():
    boxes = {"below": (0.1, 0.5), "far": (0.7, 0.09), "two": (0.31, 0.11), "one": (0.1, 0.1)}
    lines = in_reading_order([TextLine(text, (*corner, 0.2, 0.1), 1) for text, corner in boxes.items()])
    assert [line.text for line in lines] == ["one two", "far", "below"]
