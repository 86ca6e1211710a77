import gc
import os

import pytest

gc.set_threshold(50_000)  # the default spends a third of import time on collections

# Set before anything is imported, and inherited by every process that a test starts.
for name in [name for name in os.environ if name.startswith(("AWS_", "CELERY_", "SHOTSCRIBE_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # a test that starts no server reaches none
    HF_HUB_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    OMP_NUM_THREADS="1",  # tests run many small models and processes at once, and waiting threads spin
)

pytest.register_assert_rewrite("tests.archive.search.contract")

pytest_plugins = ["tests.order", "tests.servers", "tests.sites"]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SHOTSCRIBE_CACHE", str(tmp_path_factory.mktemp("cache")))
