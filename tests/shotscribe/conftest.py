import json
import logging
import os
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from shotscribe import cli
from tests.inline import InlineModels


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def shotscribe(capsys, monkeypatch):
    """Runs the command on a site, with the models in this process, which saves seconds on each call."""
    monkeypatch.setattr("shotscribe.jobs.direct.ModelProcess", lambda settings, *_: InlineModels(settings))
    monkeypatch.setattr("shotscribe.pipeline.process.launch.start_early", lambda: None)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)

    def run(site, *arguments, **env):
        monkeypatch.chdir(site.folder)
        monkeypatch.setattr(sys, "argv", ["shotscribe", *map(str, arguments)])
        capsys.readouterr()
        with mock.patch.dict(os.environ, site.env | env), pytest.raises(SystemExit) as ending:
            cli.main()
        return Ran(ending.value.code, *capsys.readouterr())

    return run
