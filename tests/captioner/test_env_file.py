import os
from unittest import mock

import pytest

from captioner.env_file import load_env_file
from captioner.errors import InputError

TEXT = 'FIRST=vidéos\r\n# a comment\r\nSECOND="two words"\r\nALREADY_SET=file\r\n'


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, ALREADY_SET="shell"):
        yield tmp_path / ".env"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf8_from_notepad_is_loaded(env_file, encoding):
    env_file.write_bytes(TEXT.encode(encoding))
    load_env_file()
    assert [os.environ[name] for name in ("FIRST", "SECOND", "ALREADY_SET")] == ["vidéos", "two words", "shell"]


@pytest.mark.parametrize(
    ("encoding", "cause"), [("utf-16", "UTF-16"), ("utf-16-be", "UTF-16"), ("cp1252", "line 1 .* ANSI")]
)
def test_another_encoding_is_named_with_the_fix(env_file, encoding, cause):
    env_file.write_bytes(TEXT.encode(encoding))
    with pytest.raises(InputError, match=f"{cause}.*Save it as UTF-8"):
        load_env_file()
    assert "SECOND" not in os.environ


def test_no_file_or_a_folder_changes_nothing(env_file):
    before = dict(os.environ)
    load_env_file()
    env_file.mkdir()
    load_env_file()
    assert os.environ == before
