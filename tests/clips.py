"""Tiny videos for tests that are about jobs and not about pictures."""

import io
import struct
from functools import cache

import av
import numpy as np


@cache
def clip(frames=10, fault=""):
    """An MP4 told apart by its length. With tests/worker/faults on the path, `fault` strikes its decoder."""
    picture = np.random.default_rng(frames).integers(0, 255, (6, 8, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    output = io.BytesIO()
    with av.open(output, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.width, stream.height = 64, 48
        for _ in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    note = f"fault={fault};".encode()
    return output.getvalue() + struct.pack(">I4s", 8 + len(note), b"free") + note
