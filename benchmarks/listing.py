"""What a listing pass costs as an archive grows: requests, time and memory, against a real SeaweedFS.

    python -m benchmarks.listing [KEYS ...]

Every video is finished, as in a steady state. Each size is measured in a fresh process.
"""

import argparse
import http.client
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from hashlib import md5
from multiprocessing import get_context
from pathlib import Path

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from archive import layout
from archive.jobs.record import Job
from archive.jobs.survey import Survey
from archive.library import Archive
from archive.parallel import THREADS, in_parallel
from tests.servers import HOST, Seaweed

KEY = "test"
ROOTS = f"s3://{Seaweed.bucket}/videos", f"s3://{Seaweed.bucket}/annotations"
FINGERPRINTS = dict.fromkeys(("shots", "captions", "concepts", "scenes"), "0123456789abcdef")


def fill(port: int, numbers: range) -> None:
    """Empty videos and their finished records, in bare requests, which take a fraction of boto3's time."""
    connection = http.client.HTTPConnection(HOST, port)
    signer = S3SigV4Auth(Credentials(KEY, KEY), "s3", "us-east-1")
    for number in numbers:
        key = f"collection-{number // 500:04}/programme-{number:07}.mxf"
        attempt = f"{number:016x}"
        job = Job(key=key, uri=f"{ROOTS[0]}/{key}", version=md5(b"").hexdigest(), state="done", nonce=2 * attempt)
        job = job.but(tries=(attempt,), attempt=attempt, worker="worker-0:1", fingerprints=FINGERPRINTS)
        for path, body in ((f"videos/{key}", ""), (f"annotations/{layout.job(key)}", job.model_dump_json())):
            target = f"/{Seaweed.bucket}/{path}"
            request = AWSRequest("PUT", f"http://{HOST}:{port}{target}", data=body.encode())
            signer.add_auth(request)
            connection.request("PUT", target, body.encode(), dict(request.headers))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            response.read()


def measure(keys: int, names: list[str]) -> list[str]:
    """A table row for each pass of one lister."""
    archive = Archive.open(*ROOTS)
    requests: list[None] = []
    for store in (archive.videos, archive.annotations):
        store.client.meta.events.register("before-send.s3", lambda **_: requests.append(None))
    survey, rows, baseline_kib = Survey(archive), [], peak_kib()
    for name in names:
        requests.clear()
        started_s, cpu_s = time.monotonic(), time.process_time()
        done = sum(video.state == "done" for video in survey.standings())
        survey.save()
        assert done == keys, f"{done} of {keys} videos are done"
        times = f"{time.monotonic() - started_s:.1f} | {time.process_time() - cpu_s:.1f}"
        rows.append(f"| {keys:,} | {name} | {len(requests):,} | {times} | {(peak_kib() - baseline_kib) / 1024:.0f} |")
    return rows


def peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("keys", type=int, nargs="*", default=[10_000, 100_000])
    sizes = sorted(parser.parse_args().keys)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=KEY, AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory() as folder, Seaweed(Path(folder)).running() as server:
        os.environ["AWS_ENDPOINT_URL"] = server.url
        print("| Videos | Pass | Requests | Wall s | CPU s | Peak growth MiB |\n|---|---|---|---|---|---|")
        for filled, keys in zip([0, *sizes], sizes, strict=False):
            in_parallel(partial(fill, server.port), [range(filled + n, keys, THREADS) for n in range(THREADS)])
            Archive.open(*ROOTS).annotations.delete(layout.SNAPSHOT)
            for names in (["snapshot lost"], ["new lister", "steady"]):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    print(*process.submit(measure, keys, names).result(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
