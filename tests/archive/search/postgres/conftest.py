import uuid

import pytest

from archive.search import Index
from archive.search.postgres import PostgresBackend
from tests.archive.search.contract import (
    add,
    encoder,
    fill_archive,
    shot_with_vector,
)
from tests.sidecars import folder_archive


@pytest.fixture(scope="session")
def filled(postgres, tmp_path_factory):
    fill_archive(archive := folder_archive(tmp_path_factory.mktemp("filled")))
    index = Index(PostgresBackend(postgres.url, "root"), [encoder()], archive.annotations)
    index.update(archive)
    return index


@pytest.fixture
def name():
    return f"test_{uuid.uuid4().hex}"


@pytest.fixture
def url(postgres, name):
    return f"{postgres.url}?schema={name}"


@pytest.fixture
def open_index(url, archive):
    return lambda *encoders, root="root", url=url: Index(PostgresBackend(url, root), encoders, archive.annotations)


@pytest.fixture
def sql(postgres, name):
    with postgres.connect() as connection:
        connection.execute(f"SET search_path = {name}, public")
        yield connection


@pytest.fixture
def index(archive, open_index):
    add(archive, "a", [shot_with_vector("A dog."), shot_with_vector("A cat.")])
    index = open_index(encoder())
    index.update(archive)
    return index
