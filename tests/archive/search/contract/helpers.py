"""Encoders, shots and a small archive for the tests of search."""

import io
import zlib

import numpy as np
from PIL import Image, ImageDraw

from archive.annotated import read_video
from archive.edits import save_edit
from archive.search import Query, QueryEncoder
from archive.search.weights import MINILM_SCALE
from tests.sidecars import add_video, shot

SYNONYMS = {"puppy": "dog", "zeppelin": "plane", "ruin": "arch"}


def embed(texts, width=384):
    """Bags of words, so that a test can say how alike a picture and a query are. Commands use the real one."""
    bags = [[SYNONYMS.get(word, word) for word in text.lower().strip(".").split() if len(word) > 2] for text in texts]
    return np.array([sum((_direction(word, width) for word in bag), np.zeros(width)) for bag in bags], np.float32)


def _direction(word, width):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=width)


def shot_with_vector(caption, picture=None, **rest):
    return shot(caption, vector=embed([picture or caption])[0], **rest)


def encoder(name="test", width=384, scale=MINILM_SCALE, loaded=None):
    """The list `loaded` gains the name whenever one of the encoder's models loads."""

    def load(model):
        (loaded if loaded is not None else []).append(name)
        return model

    def embed_still(image):
        return embed([image.info["shows"]], width)[0]

    return QueryEncoder(name, width, scale, lambda: load(lambda texts: embed(texts, width)), lambda: load(embed_still))


def still(shows):
    image = Image.new("RGB", (8, 8))
    image.info["shows"] = shows
    return image


def jpeg(image, quality=90):
    image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def title_card(text):
    card = Image.new("RGB", (480, 270), "navy")
    ImageDraw.Draw(card).text((240, 135), text, "white", anchor="mm", font_size=28)
    return card


def save_correction(archive, key, time_s, **values):
    save_edit(archive, key, time_s, seen=read_video(archive, key).shot_at(time_s).revision, **values)


def search_ids(index, text="", **options):
    """Each hit as its key and its shot's place, such as a.mp4#0."""
    return [f"{hit.key}#{hit.start_s / 2:.0f}" for hit in index.search(Query(text, **options))]


def highlighted(hit):
    return [(match.field, match.text[start:end]) for match in hit.matches for start, end in match.spans]


def add(archive, key, shots, **facts):
    return add_video(archive, key, shots, assets=False, **facts)


def fill_archive(archive):
    add(archive, "pets/a.mp4", [
        shot_with_vector("A dog on a sofa.", concepts={"dog": (0.9, 0.8), "sofa": (0.6, 0.1)}, confidence=0.9),
        shot_with_vector("A sofa and a dog.", concepts={"dog": (0.9, 0.1), "sofa": (0.9, 0.7)}, confidence=0.2),
        shot_with_vector("An animal.", "dog", confidence=0.1),
        shot_with_vector("A plane.", confidence=0.5),
    ])  # fmt: skip
    add(archive, "news/b.mp4", [
        shot_with_vector("A man at a desk.", speech="Good evening. We shall fight"),
        shot_with_vector("Two women.", speech="on the"),
        shot_with_vector("A crowd.", speech="beaches, said Churchill of the zeppelin"),
        shot(screen_text=["THE NIGHT", "MAIL 1936"], labels=["Low-key light", "dusk"]),
        shot_with_vector("A clock tower.", concepts={"clock": (0.9, 0.6), "sky": (0.5, 0.1)}, confidence=0.05),
        shot_with_vector("A street.", "dog street", speech="To be or not to be"),
    ])  # fmt: skip
    add(archive, "news_%/c.mp4", [
        shot(speech="Le café de Zoë à Łódź, Straße 5"),
        shot(speech="我在北京大学读书", screen_text=["東京タワー"]),
        shot(speech="서울에서 ภาษาไทยง่าย Москва हिन्दी"),
        shot("A boy's kite.", speech="blah " * 200 + "the needle is here " + "blah " * 200),
    ])  # fmt: skip
    save_correction(
        archive, "news/b.mp4", 9, caption="A Roman arch.", note="Filmed by Ōta 🎉", tags=["Italy", "to check"]
    )
