"""Tiny models of the real architectures, for the fake GPU of tests/fake_cuda.py. test_cuda.py needs a real one."""

import pytest
import torch

from captioner.checkpoint import HeadSpec
from captioner.config import BackboneConfig, BridgeConfig, Channels, SaliencyConfig, TaggerConfig
from tests.captioner.vlm.conftest import tiny_models  # noqa: F401
from tests.fake_cuda import fake_cuda

WIDTH = 32
SIZES = {"hidden_size": WIDTH, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
LABELS = tuple(f"w{number}" for number in range(100, 130))


@pytest.fixture(autouse=True)
def _only_without_a_real_gpu():
    from transformers.utils import is_torch_cuda_available

    if is_torch_cuda_available():  # it keeps its first answer, which must not be the fake GPU's
        pytest.skip("test_cuda.py uses the real GPU")


@pytest.fixture
def gpu(request):
    """A fake GPU with bfloat16 instructions, unless the test's parameter is False."""
    with fake_cuda(bfloat16=getattr(request, "param", True)) as gpu:
        yield gpu


@pytest.fixture(scope="session")
def tiny_default(tmp_path_factory):
    """A checkpoint with the default model's heads and networks, small and with random weights."""
    from benchmarks.random_weights import save_siglip, save_smolvlm
    from captioner.bridge.decoder import CaptionTokenizer
    from captioner.heads import new_bridge, new_saliency, new_tagger

    folder = tmp_path_factory.mktemp("tiny_default")
    save_siglip(folder / "siglip", **SIZES)
    save_smolvlm(folder / "smolvlm", **SIZES, num_key_value_heads=1)
    backbone = BackboneConfig("siglip2", str(folder / "siglip"), (64, 64), (1, 2), int8=True)
    channels = Channels(2 * WIDTH, WIDTH)
    config = BridgeConfig(str(folder / "smolvlm"), (2, 2), 2, 3, width=16, attention_width=8, max_tokens=7)
    bridge = new_bridge(HeadSpec(config, backbone, channels, LABELS))
    bridge.network.token_ids = torch.tensor(CaptionTokenizer(config.language_model).token_ids(LABELS))
    tagger = new_tagger(HeadSpec(TaggerConfig(), backbone, channels, LABELS))
    for head in (bridge, tagger):
        head.network.label_vectors.copy_(torch.nn.functional.normalize(torch.randn(len(LABELS), WIDTH)))
    tagger.network.calibration[0] = 0.1
    for head in (new_saliency(HeadSpec(SaliencyConfig("sam", width=8), backbone, channels)), bridge, tagger):
        head.save(folder)
    return str(folder)
