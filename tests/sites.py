"""An archive under test: ways to fill it, run real workers on it, and check that it is in order."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import jsonschema
import pytest

from archive import layout
from archive.errors import StoreError
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.status import StatusScanner
from tests.needs import ROOT
from tests.servers import wait_for

BIN = Path(sys.executable).parent
LEASE_S = 4


@cache
def published_schema():
    return jsonschema.Draft202012Validator(json.loads((ROOT / "docs/sidecar.schema.json").read_text()))


class Worker:
    """A real `celery -A worker worker` process, and its log."""

    def __init__(self, folder, env, log, flags=()):
        self.log = log
        with log.open("wb") as output:
            command = [BIN / "celery", "-A", "worker", "worker", *flags]
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdout=output, stderr=output, start_new_session=True
            )

    def events(self, name, key=None):
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith('{"time"')]
        return [line for line in lines if line["event"] == name and key in (None, line.get("key"))]

    def is_lister(self):
        return len(self.events("listing")) > len(self.events("no longer listing"))

    def signal_all(self, number):
        """Send a signal to the worker and its model processes."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


class Site:
    """An archive below `root`, with the settings and the working folder for commands and workers on it."""

    def __init__(self, root, folder):
        self.folder = folder
        self.use(Archive.open(f"{root}/videos", f"{root}/annotations"))
        self.signals, self.scratch = folder / "signals", folder / "scratch"
        self.signals.mkdir()
        self.workers = []
        self.env = {
            "SHOTSCRIBE_VIDEOS": f"{root}/videos",
            "SHOTSCRIBE_ANNOTATIONS": f"{root}/annotations",
            "SHOTSCRIBE_STAGES": "shots",
            "SHOTSCRIBE_SCAN_INTERVAL_S": "0.5",
            "SHOTSCRIBE_SETTLE_S": "0",
            "SHOTSCRIBE_LEASE_S": str(LEASE_S),
            "SHOTSCRIBE_SCRATCH": str(self.scratch),
            "PYTHONPATH": str(ROOT / "tests/worker/faults"),
            "FAULT_SIGNALS": str(self.signals),
        }

    def use(self, archive):
        self.archive, self._scanner = archive, StatusScanner(archive)

    def put(self, key, data):
        self.archive.videos.write(key, data)

    def start(self, *flags, **env):
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(self.folder, os.environ | self.env | env, log, flags))
        return self.workers[-1]

    def start_fleet(self, size, **env):
        workers = [self.start(**env) for _ in range(size)]
        wait_for(lambda: all(worker.events("watching") for worker in workers), "the workers to start")
        return workers

    def run(self, *arguments, **env):
        command = [BIN / "shotscribe", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=os.environ | self.env | env, capture_output=True, text=True)

    def events(self, name, key=None):
        return [event for worker in self.workers for event in worker.events(name, key)]

    def job(self, key):
        return self.archive.jobs.read(key)

    def holder(self, key):
        pid = int(self.job(key).worker.rpartition(":")[2])
        return next(worker for worker in self.workers if worker.process.pid == pid)

    def stalled(self, count=1):
        """The ids of the model processes that have reached a stalling clip, once there are `count`."""
        wait_for(lambda: len(list(self.signals.glob("stalled-*"))) >= count, "a model process to stall")
        return [int(path.name.partition("-")[2]) for path in self.signals.glob("stalled-*")]

    def end_faults(self):
        """Let stalled clips go on, and later ones pass."""
        (self.signals / "faults-ended").touch()

    def states(self):
        return Counter(video.state for video in self._scanner.scan())

    def settle(self):
        """Wait until nothing is left to do, and check the result."""
        wait_for(lambda: not {"running", "waiting"} & set(self.states()), "every video to finish", 500, every_s=0.5)
        self.check()

    def check(self):
        """Assert that each video has a current sidecar with exactly its assets, or has failed with a reason."""
        for video in self._scanner.scan():
            if video.state == "done":
                sidecar = self.valid_sidecar(video.key)
                assert (sidecar.source.version, sidecar.pending_stages) == (video.entry.version, [])
                assert sidecar.assets() == self.stored(layout.assets(video.key))
            elif video.state != "deleted":
                assert video.state == "failed"
                assert video.reason

    def valid_sidecar(self, key):
        data = self.archive.annotations.read(self.archive.sidecar_path(key)).data
        published_schema().validate(json.loads(data))
        return Sidecar.model_validate_json(data)

    def stored(self, prefix=""):
        """The keys below the annotations root."""
        return {entry.key for entry in self.archive.annotations.list(prefix)}

    @contextmanager
    def checking_sidecars(self):
        """While the block runs, keep looking for a sidecar that is cut short or names a missing asset."""
        stopped, errors, seen = threading.Event(), [], set()

        def inspect(key, entry):
            whole = self.valid_sidecar(key).assets() <= self.stored(layout.assets(key))
            assert whole or self.archive.annotations.stat(entry.key).version != entry.version, key
            seen.add((key, entry.version))

        def watch():
            while not stopped.wait(0.5):
                try:
                    for key, entry in self.archive.list_sidecars():
                        if (key, entry.version) not in seen:
                            inspect(key, entry)
                except StoreError:
                    pass
                except Exception as error:
                    errors.append(error)

        reader = threading.Thread(target=watch)
        reader.start()
        try:
            yield
        finally:
            stopped.set()
            reader.join()
        assert not errors

    def close(self):
        for worker in self.workers:
            worker.signal_all(signal.SIGKILL)
            worker.process.wait()
            print(f"--- {worker.log.name}\n{worker.log.read_text()[-6000:]}")  # pytest shows it on a failure


@pytest.fixture
def folder_site(tmp_path):
    with closing(Site(tmp_path, tmp_path)) as site:
        yield site


@pytest.fixture
def site(any_root, tmp_path):
    """An archive in a folder, and again on S3."""
    with closing(Site(any_root, tmp_path)) as site:
        yield site


@pytest.fixture
def fleet(s3_root, redis_server, tmp_path):
    """An archive on S3 whose workers share a Redis, with its sidecars checked throughout."""
    with closing(Site(s3_root, tmp_path)) as site, site.checking_sidecars():
        site.env["CELERY_BROKER_URL"] = redis_server.url
        yield site
