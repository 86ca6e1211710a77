"""Runners inside the test's own process."""

import copy
import threading

from shotscribe.jobs.roles import Role
from shotscribe.jobs.runner import Runner
from shotscribe.pipeline.process.executor import StageExecutor
from shotscribe.settings import Settings


class InlineModels:
    """The real pipeline without its subprocess, so that a test can patch stages and needn't wait for a start."""

    def __init__(self, settings):
        self._executor = StageExecutor(settings, lambda _: None)

    def start(self):
        pass

    def annotate(self, task, check, on_checkpoint):
        def checked(checkpoint):
            on_checkpoint(checkpoint)
            check()

        return self._executor.annotate(copy.deepcopy(task), checked)

    def close(self):
        pass


def settings_of(site, **changes):
    roots = {"videos": site.env["SHOTSCRIBE_VIDEOS"], "annotations": site.env["SHOTSCRIBE_ANNOTATIONS"]}
    return Settings(**{**roots, "stages": "shots", "settle_s": 0, "lease_s": 600, "scratch": site.scratch} | changes)


def runner_on(site, archive=None, models=None, unattended=False, role=Role.BOTH, stopping=None, **changes):
    settings = settings_of(site, **changes)
    archive, models = archive or settings.open_archive(), models or InlineModels(settings)
    return Runner(archive, settings, models, stopping or threading.Event(), unattended=unattended, role=role)
