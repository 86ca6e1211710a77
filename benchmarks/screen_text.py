"""On-screen text: how much of it is read, how much is invented, and the CPU time of a keyframe.

python benchmarks/screen_text.py ../shared/data
"""

import argparse
import io
import json
import random
import time
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from shotscribe.pipeline.ocr import TextReader

SIZE = (1280, 720)


def stored(image):
    """As a keyframe is."""
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return Image.open(file)


def lettered(background, lines, size_px, top):
    image = background.copy()
    font = ImageFont.load_default(size_px)
    for number, line in enumerate(lines):
        place = SIZE[0] / 2, top + 1.5 * size_px * number
        ImageDraw.Draw(image).text(place, line, "white", font, "mm", stroke_width=size_px // 20, stroke_fill="black")
    return stored(image)


def cases(data, split, count):
    """(kind, picture, lines): the words are from COCO's captions, and so are the photographs behind them."""
    coco = json.loads((data / f"coco/{split}.json").read_bytes())
    chance = random.Random(0)

    def phrase(words):
        return " ".join(chance.choice(coco["annotations"])["caption"].split()[1 : 1 + words]).strip(".")

    for entry in coco["images"][:count]:
        photograph = Image.open(data / "coco/images" / entry["file_name"]).convert("RGB").resize(SIZE)
        plain = Image.new("RGB", SIZE, tuple(chance.randrange(90) for _ in range(3)))
        for kind, background, lines, size_px, top in [
            ("Title card, 72 px", plain, [phrase(3).upper()], 72, 360),
            ("Slide of 5 lines, 22 px", plain, [phrase(5) for _ in range(5)], 22, 200),
            ("Over a photograph, 32 px", photograph, [phrase(5)], 32, 640),
            ("Over a photograph, 20 px", photograph, [phrase(5)], 20, 640),
        ]:
            yield kind, lettered(background, lines, size_px, top), lines


def footage(data):
    for path in sorted((data / "video/single").iterdir()):
        if path.suffix != ".json":
            with av.open(path) as container:
                yield path.name, stored(next(container.decode(video=0)).to_image())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, default=15)
    arguments = parser.parse_args()
    reader = TextReader()

    def timed(image):
        started = time.process_time()
        return [line.text for line in reader.read(image)], time.process_time() - started

    results = {}
    for kind, image, lines in cases(arguments.data, arguments.split, arguments.count):
        read, cpu_s = timed(image)
        results.setdefault(kind, []).append((sum(line in read for line in lines) / len(lines), cpu_s))
    for kind, rows in results.items():
        share, cpu_s = (sum(column) / len(rows) for column in zip(*rows, strict=True))
        print(f"{kind}: {share:.0%} of lines read exactly, {cpu_s:.2f} CPU s a keyframe")
    plain = {name: timed(image) for name, image in footage(arguments.data)}
    print(f"{len(plain)} frames of footage: {sum(cpu_s for _, cpu_s in plain.values()) / len(plain):.2f} CPU s each")
    print({name: read for name, (read, _) in plain.items() if read})


if __name__ == "__main__":
    main()
