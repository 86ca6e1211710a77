"""Writes a still's vectors as text for a URL, so that any server can page and filter its hits without the picture."""

import base64
from collections.abc import Mapping

import numpy as np

from archive import layout
from archive.errors import InvalidInput
from archive.search.embeddings import QueryEncoder, Vectors

TAG_CHARACTERS = 6  # of the digest of an encoder's name, which stand before its vector


def encode_still(vectors: Mapping[str, Vectors]) -> str:
    """Join a still's vectors, which are given by their encoders' names."""
    return ".".join(_tag(name) + base64.urlsafe_b64encode(each.tobytes()).decode() for name, each in vectors.items())


def decode_still(text: str, encoders: Mapping[str, QueryEncoder]) -> dict[str, Vectors]:
    """Undo `encode_still`. Raises `InvalidInput`."""
    by_tag = {_tag(name): encoder for name, encoder in encoders.items()}
    vectors = {}
    try:
        for part in text.split("."):
            encoder, data = by_tag[part[:TAG_CHARACTERS]], base64.urlsafe_b64decode(part[TAG_CHARACTERS:])
            vectors[encoder.name] = np.frombuffer(data, np.int8).reshape(encoder.width)
    except (KeyError, ValueError) as error:
        raise InvalidInput("the still in this address is cut short or out of date; choose the picture again") from error
    return vectors


def _tag(encoder: str) -> str:
    return layout.digest(encoder)[:TAG_CHARACTERS]
