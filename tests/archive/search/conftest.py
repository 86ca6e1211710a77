import pytest

from tests.sidecars import folder_archive


@pytest.fixture
def archive(tmp_path):
    return folder_archive(tmp_path)
