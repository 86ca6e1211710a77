"""What a listing pass costs as an archive grows: requests, time and memory, against a real SeaweedFS.

    python -m benchmarks.listing [KEYS ...]

Every video is finished, as in a steady state. Each size is measured in a fresh process.
"""

import argparse
import http.client
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from hashlib import md5
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

from archive import layout
from archive.jobs.record import Job
from archive.library import Archive
from archive.parallel import THREADS, in_parallel
from archive.status import StatusScanner
from archive.stores.base import Blob
from tests.servers import HOST, Seaweed

INLINE_SMALL_FILES = "-filer.saveToFilerLimit=1024"  # keeps small objects out of the volumes, which speeds up filling
ROOTS = f"s3://{Seaweed.bucket}/videos", f"s3://{Seaweed.bucket}/annotations"
SIDECAR = b"{}"  # never read, as the listing shows the version that the record names
FINGERPRINTS = dict.fromkeys(("shots", "captions", "concepts", "scenes"), "0123456789abcdef")


def video_key(number: int) -> str:
    return f"collection-{number // 500:04}/programme-{number:07}.mxf"


def record(key: str) -> bytes:
    attempt = layout.digest(key)[:16]
    job = Job(key=key, uri=f"{ROOTS[0]}/{key}", version=md5(b"").hexdigest(), state="done", nonce=2 * attempt)
    job = job.replace(tries=(attempt,), attempt=attempt, worker="worker-0:1", fingerprints=FINGERPRINTS)
    return job.replace(sidecar_version=md5(SIDECAR).hexdigest()).model_dump_json().encode()


def fill(filer_port: int, numbers: range) -> None:
    """Write empty videos, their sidecars and their records through SeaweedFS's filer, which is quicker than its S3."""
    connection = http.client.HTTPConnection(HOST, filer_port)
    for key in map(video_key, numbers):
        annotations = {f"annotations/{layout.sidecar(key)}": SIDECAR, f"annotations/{layout.job(key)}": record(key)}
        for path, body in {f"videos/{key}": b"", **annotations}.items():
            connection.request("PUT", f"/buckets/{Seaweed.bucket}/{path}", body)
            response = connection.getresponse()
            answer = response.read()
            assert response.status == 201, answer


def write_snapshot(keys: int, empty_folder: str) -> None:
    """Store the snapshot that a lister would have left, without reading every record from the server."""
    archive = Archive.open(empty_folder, ROOTS[1])
    records = {layout.job(key): Blob(record(key), "", 0) for key in map(video_key, range(keys))}
    archive.annotations.read = records.get
    scanner = StatusScanner(archive)
    next(scanner.scan())
    scanner.save()


def measure(keys: int) -> list[str]:
    """Table rows for a new lister's first pass and its next."""
    archive = Archive.open(*ROOTS)
    requests: list[None] = []
    for store in (archive.videos, archive.annotations):
        store.client.meta.events.register("before-send.s3", lambda **_: requests.append(None))
    scanner, rows, baseline_kib = StatusScanner(archive), [], peak_kib()
    for name in ("first", "steady"):
        requests.clear()
        started_s, cpu_s = time.monotonic(), time.process_time()
        done = sum(video.state == "done" for video in scanner.scan())
        scanner.save()
        assert done == keys, f"{done} of {keys} videos are done"
        times = f"{time.monotonic() - started_s:.1f} | {time.process_time() - cpu_s:.1f}"
        rows.append(f"| {keys:,} | {name} | {len(requests):,} | {times} | {(peak_kib() - baseline_kib) / 1024:.0f} |")
    return rows


def peak_kib() -> int:
    """This process's peak resident memory. getrusage would give a peak inherited from the parent."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("keys", type=int, nargs="*", default=[10_000, 100_000])
    sizes = sorted(parser.parse_args().keys)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory() as folder, Seaweed(Path(folder), INLINE_SMALL_FILES).running() as server:
        os.environ["AWS_ENDPOINT_URL"] = server.url
        print("| Videos | Pass | Requests | Wall s | CPU s | Peak growth MiB |\n|---|---|---|---|---|---|")
        for filled, keys in pairwise([0, *sizes]):
            in_parallel(partial(fill, server.filer_port), [range(filled + n, keys, THREADS) for n in range(THREADS)])
            write_snapshot(keys, f"{folder}/empty")
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(*process.submit(measure, keys).result(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
