"""The checks of `shotscribe doctor`. Each returns what it found, or raises."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from archive.changes import read_changes
from archive.errors import ColdStorage, StoreError, UnsafeOperation, UnusableObject
from archive.paths import expand_home
from archive.stores import S3_SCHEME
from archive.stores.probe import check_conditional_writes
from shotscribe.errors import MachineFault
from shotscribe.jobs.direct import annotate_videos
from shotscribe.jobs.inputs import find_videos
from shotscribe.jobs.roles import Role
from shotscribe.jobs.scratch import scratch_folder
from shotscribe.jobs.webhooks import configured_receiver
from shotscribe.pipeline import registry
from shotscribe.pipeline.plugins import BrokenPlugin, PluginError
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings

MAX_LISTED_ENTRIES = 1000
MIN_SCRATCH_BYTES = 1 << 30


@dataclass(frozen=True)
class CheckResult:
    """The result of one check. `mend` says how to fix a failure."""

    name: str
    ok: bool
    detail: str
    mend: str = ""


def run_checks(settings: Settings) -> Iterator[CheckResult]:
    for name, check, mend in _CHECKS:
        try:
            if detail := check(settings):
                yield CheckResult(name, True, detail)
        except UnsafeOperation as error:  # it carries its own advice
            problem, _, advice = str(error).partition(". ")
            yield CheckResult(name, False, problem, f"{advice}.")
        except Exception as error:
            yield CheckResult(name, False, str(error), mend)


def check_videos_folder(settings: Settings) -> None:
    """Raise if the videos folder is missing. Unlike a missing bucket, it would list as empty."""
    if not settings.videos.startswith(S3_SCHEME) and not expand_home(settings.videos).is_dir():
        raise StoreError(f"there is no folder {settings.videos}; create it, or correct SHOTSCRIBE_VIDEOS")


def _credentials(settings: Settings) -> str:
    if not any(root.startswith(S3_SCHEME) for root in (settings.videos, settings.annotations_root)):
        return "none needed for folders"
    import boto3

    credentials = boto3.Session().get_credentials()
    if credentials is None:
        raise MachineFault("boto3 finds none")
    return f"found ({credentials.method})"


def _videos(settings: Settings) -> str:
    archive = settings.open_archive()
    check_videos_folder(settings)
    entries = islice(archive.videos.list(skip=archive.annotations), MAX_LISTED_ENTRIES)
    video = next((entry for entry in entries if entry.size and archive.is_video(entry.key)), None)
    if video is None:
        return f"{archive.videos.uri()} can be listed, and shows no video yet"
    with scratch_folder(settings.scratch) as folder:
        try:
            archive.videos.fetch(replace(video, size=1), folder)  # only its first byte
        except ColdStorage:
            pass  # the store would have denied access before it said so
        except UnusableObject as error:
            raise MachineFault(f"{video.key}: {error}") from error
    return f"{archive.videos.uri()} can be listed and read"


def _annotations(settings: Settings) -> str:
    archive = settings.open_archive()
    archive.check_root()
    check_conditional_writes(archive.annotations)
    return f"{archive.annotations.uri()} can be written, and lets only one of many racing writers win"


def _broker(settings: Settings) -> str:
    from shotscribe.jobs.broker import open_queue

    queue = open_queue(settings)
    if not queue.is_shared:
        return "none, so each worker lists for itself"
    return f"{queue.address} answers, with {sum(map(queue.length, Role.BOTH))} in the queue"


def _events(settings: Settings) -> str:
    if not settings.events_queue_url:
        return ""
    from shotscribe.jobs.sqs import EventQueue

    EventQueue(settings.events_queue_url).check()
    return f"{settings.events_queue_url} answers"


def _webhooks(settings: Settings) -> str:
    """Check the settings and the last delivery. Nothing is sent, since a receiver would take it for a change."""
    receiver = configured_receiver(settings)
    if receiver is None:
        if settings.webhook_secret:
            raise MachineFault("SHOTSCRIBE_WEBHOOK_SECRET is set, but SHOTSCRIBE_WEBHOOK_URL is not")
        return ""
    from archive.webhooks import read_delivery

    archive = settings.open_archive()
    delivery = read_delivery(archive)
    unsent = read_changes(archive, delivery.cursor)
    backlog = f"changes still to send: {'over ' if unsent.more else ''}{len(unsent.changes):,}"
    if delivery.error:
        raise MachineFault(f"the last delivery to {receiver.origin} failed ({delivery.error}); {backlog}")
    return f"go to {receiver.origin}; {backlog}"


def _index(settings: Settings) -> str:
    """Check an index on a server, and make nothing there."""
    if not settings.index_url:
        return ""
    index = IndexedArchive(settings).index
    if not index.backend.is_built():
        return "its server answers, and `shotscribe index` or `shotscribe serve` will build it"
    return f"its server answers, and it holds {index.counts().shots:,} shots"


def _scratch(settings: Settings) -> str:
    with scratch_folder(settings.scratch) as folder:
        free = shutil.disk_usage(folder).free
    detail = f"{settings.scratch} has {free / 1e9:,.1f} GB free"
    if free < MIN_SCRATCH_BYTES:
        raise MachineFault(detail)
    return detail


def _device(settings: Settings) -> str:
    if set(settings.stages) <= {registry.Shots.name}:
        return "none needed for shots alone"
    from captioner.devices import choose_device

    device = str(choose_device(settings.device))
    no_gpu = settings.device == "auto" and device == "cpu"
    return f"cpu, with {os.cpu_count()} cores (torch has no working GPU)" if no_gpu else device


def _plugins(settings: Settings) -> str:
    names = [name for name in registry.resolve(["all"]) if name not in registry.BUILT_IN]
    stages = [registry.create(name, settings) for name in names]
    if problems := [f"{stage.name}: {stage.problem}" for stage in stages if isinstance(stage, BrokenPlugin)]:
        raise PluginError("; ".join(problems))
    return ", ".join(names)


def _sample(settings: Settings) -> str:
    from ingest.sample import compose_sample

    with scratch_folder(settings.scratch) as folder:
        compose_sample(folder / "sample.mp4")
        local = settings.model_copy(update={"videos": str(folder), "annotations": str(folder / "annotations")})
        ((_, outcome),) = annotate_videos(find_videos(str(folder / "sample.mp4"), local.open_archive()), local)
    if outcome.reason or outcome.sidecar is None:
        raise MachineFault(outcome.reason)
    return f"annotated a video of {len(outcome.sidecar.shots)} shots with {', '.join(outcome.stages_run)}"


def _models(settings: Settings) -> str:
    fingerprints = registry.fingerprints(settings)
    with closing(ModelProcess(settings)) as models:
        models.load(lambda: None)
    return "loaded " + ", ".join(f"{name} ({fingerprint})" for name, fingerprint in fingerprints.items())


_CHECKS: tuple[tuple[str, Callable[[Settings], str], str], ...] = (
    (
        "credentials",
        _credentials,
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give this machine a role.",
    ),
    (
        "videos",
        _videos,
        "Set SHOTSCRIBE_VIDEOS to a folder or bucket that exists. For a bucket, check AWS_ENDPOINT_URL, "
        "AWS_DEFAULT_REGION and the keys, and allow s3:ListBucket and s3:GetObject.",
    ),
    (
        "annotations",
        _annotations,
        "Set SHOTSCRIBE_ANNOTATIONS to a place that you may write. For a bucket, allow s3:ListBucket, s3:GetObject, "
        "s3:PutObject and s3:DeleteObject.",
    ),
    ("broker", _broker, "Start the broker or correct CELERY_BROKER_URL. A single worker needs none: unset it."),
    (
        "events",
        _events,
        "Correct SHOTSCRIBE_EVENTS_QUEUE_URL, and allow sqs:ReceiveMessage, sqs:DeleteMessage and "
        "sqs:GetQueueAttributes. Listing works without it.",
    ),
    (
        "webhooks",
        _webhooks,
        "Set SHOTSCRIBE_WEBHOOK_URL to the receiver's final address and SHOTSCRIBE_WEBHOOK_SECRET to its secret. It "
        "must answer 2xx. A worker or `shotscribe serve` keeps trying, so no change is lost.",
    ),
    ("index", _index, "Start the server or correct SHOTSCRIBE_INDEX_URL. The embedded index needs neither: unset it."),
    ("scratch", _scratch, "Set SHOTSCRIBE_SCRATCH to a folder with room for the largest video and its keyframes."),
    (
        "device",
        _device,
        "Check that nvidia-smi shows the GPU and that torch is a CUDA build, or set SHOTSCRIBE_DEVICE=cpu.",
    ),
    ("plugins", _plugins, "Repair or uninstall the package that declares this stage."),
    (
        "models",
        _models,
        "Set SHOTSCRIBE_MODEL to a preset or a checkpoint folder. Models are downloaded from huggingface.co once; "
        "where that can't be reached, set CAPTIONER_SIGLIP and CAPTIONER_LANGUAGE_MODEL to folders that hold them.",
    ),
    ("sample", _sample, "Mend any fault above, then the stage, plugin or GPU driver that is named here."),
)
