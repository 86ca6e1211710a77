import numpy as np
import pytest
import torch

from captioner.backbones import load_backbone
from captioner.config import BACKBONES
from captioner.images import resize_pixels
from shotscribe.pipeline.shot_size import shot_size
from tests.ingest.films import ASTRONAUT, CAT, ROCKET, photograph


def test_photographs_get_their_sizes():
    config, astronaut = BACKBONES["siglip2"], photograph(ASTRONAUT)
    pictures = [astronaut.crop((115, 20, 240, 125)), photograph(CAT), astronaut, photograph(ROCKET)]
    pixels = np.stack([resize_pixels(picture, config.size, config.resampling) for picture in pictures])
    with torch.inference_mode():
        vectors = load_backbone(config, torch.device("cpu"))(torch.from_numpy(pixels)).summary.float().numpy()
    assert [shot_size(vector) for vector in vectors.astype(np.float16)] == ["close-up", "close-up", "medium", "wide"]


def test_another_encoders_vector_is_refused():
    with pytest.raises(ValueError, match=r"SigLIP 2 vector of shape \(768,\), not \(384,\)"):
        shot_size(np.ones(384))
