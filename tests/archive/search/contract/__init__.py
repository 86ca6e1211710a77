"""What every backend must do. Each backend's test file inherits both contracts."""

import pytest

from tests.archive.search.contract.filters import FilterTests
from tests.archive.search.contract.helpers import (
    add,
    embed,
    encoder,
    fill_archive,
    highlighted,
    jpeg,
    save_correction,
    search_ids,
    shot_with_vector,
    still,
    title_card,
)
from tests.archive.search.contract.pictures import PictureTests
from tests.archive.search.contract.queries import SearchContract
from tests.archive.search.contract.serving import check_that_the_server_rebuilds
from tests.archive.search.contract.updates import UpdateTests
from tests.archive.search.contract.words import WordTests

__all__ = [
    "SearchContract",
    "UpdateContract",
    "add",
    "check_that_the_server_rebuilds",
    "embed",
    "encoder",
    "fill_archive",
    "highlighted",
    "jpeg",
    "save_correction",
    "search_ids",
    "shot_with_vector",
    "still",
    "title_card",
]


class UpdateContract(UpdateTests, WordTests, PictureTests, FilterTests):
    """Needs `archive`, and `open_index(*encoders)`, which opens the same index each time."""

    @pytest.fixture
    def index(self, open_index):
        return open_index(encoder())

    @pytest.fixture
    def lose_index(self, path):
        """Deletes the file. A backend on a server overrides it."""
        return path.unlink
