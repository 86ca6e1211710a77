import pytest

from tests.catalogue import folder_archive

pytest.register_assert_rewrite("tests.archive.search.contract")


@pytest.fixture
def archive(tmp_path):
    return folder_archive(tmp_path)
