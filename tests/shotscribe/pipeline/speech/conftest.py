import pytest

from shotscribe.pipeline.registry import create
from shotscribe.settings import Settings


@pytest.fixture(scope="package")
def load_stage(tmp_path_factory):
    """A function that loads the speech stage. Its cache is shared, so each model is converted once."""
    defaults = {"speech_model": "tiny", "device": "cpu", "cache": tmp_path_factory.mktemp("cache")}

    def load(**settings):
        stage = create("speech", Settings(**defaults | settings))
        stage.load()
        return stage

    return load


@pytest.fixture(scope="package")
def stage(load_stage):
    return load_stage()
