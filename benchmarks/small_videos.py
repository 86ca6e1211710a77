"""A worker's fixed cost for each video: tiny clips through one real worker, on a folder and on SeaweedFS.

    python -m benchmarks.small_videos [--videos N] [--store S]… [--broker B]… [--stages S] [--baseline SRC]

The clock runs from the first video's end to the last one's, so the worker's start is left out. A distant bucket
is SeaweedFS behind a relay that adds 20 ms to each round trip.
"""

import argparse
import asyncio
import os
import re
import tempfile
import threading
import uuid
from contextlib import ExitStack, closing, redirect_stdout, suppress
from datetime import datetime
from io import StringIO
from itertools import product
from pathlib import Path
from urllib.request import urlopen

import psutil

from tests.clips import clip
from tests.servers import HOST, RabbitMQ, Redis, Seaweed, free_ports, wait_for
from tests.sites import Site

FRAMES = 10
ONE_WAY_S = 0.01
STORES = ("folder", "SeaweedFS", "distant")
BROKERS = {"Redis": Redis, "RabbitMQ": RabbitMQ}


def start_relay(port: int) -> int:
    """Relay connections to a local port, with every byte delayed by ONE_WAY_S. Returns the relay's own port."""

    async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                loop.call_later(ONE_WAY_S, writer.write, data)
        loop.call_later(ONE_WAY_S, writer.close)

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection(HOST, port)
        connections.append(asyncio.gather(pipe(reader, requests), pipe(answers, writer)))

    connections = []  # asyncio holds its tasks only weakly
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(relay, HOST, 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


def s3_requests(metrics_port: int) -> int:
    with urlopen(f"http://{HOST}:{metrics_port}/metrics") as response:
        counts = re.findall(r"^SeaweedFS_s3_request_total\{.*\} (\S+)$", response.read().decode(), re.MULTILINE)
    return round(sum(map(float, counts)))


def cpu_s(pid: int) -> float:
    """The CPU time of a process and its children so far."""
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children(recursive=True)])


def measure(root: str, folder: Path, videos: int, metrics_port: int, **env: str) -> str:
    """Annotate distinct clips, since a copy isn't decoded, and return the table's cells."""
    with redirect_stdout(StringIO()), closing(Site(root, folder)) as site:
        site.env = {"SHOTSCRIBE_VIDEOS": f"{root}/videos", "SHOTSCRIBE_ANNOTATIONS": f"{root}/annotations"}
        for number in range(videos + 1):
            site.put(f"{number}.mp4", clip(FRAMES, f"none;{number}"))
        worker = site.start(SHOTSCRIBE_SETTLE_S="0", **env)

        def spent_after(count: int, every_s: float) -> tuple[int, float, int]:
            wait_for(lambda: worker.log.read_text().count('"done"') >= count, "the worker", 3600, every_s)
            return len(worker.events("done")), cpu_s(worker.process.pid), s3_requests(metrics_port)

        start, end = spent_after(1, 0.02), spent_after(videos + 1, 0.2)
        counted, used_s, requests = (last - first for first, last in zip(start, end, strict=True))
        ends = [datetime.fromisoformat(event["time"]).timestamp() for event in worker.events("done")]
        site.check()
    each_s = (ends[-1] - ends[0]) / videos
    return f"{3600 / each_s:,.0f} | {1000 * each_s:.0f} | {1000 * used_s / counted:.0f} | {requests / counted:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--videos", type=int, default=40)
    parser.add_argument("--store", action="append", choices=STORES)
    parser.add_argument("--broker", action="append", choices=("none", *BROKERS))
    parser.add_argument("--stages", default="shots")
    parser.add_argument("--baseline", type=Path, help="another checkout's src folder, to measure as well")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(("AWS_", "CELERY_", "SHOTSCRIBE_"))]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true")
    os.environ["SHOTSCRIBE_STAGES"] = arguments.stages
    versions = {"baseline": {"PYTHONPATH": str(arguments.baseline.resolve())}} if arguments.baseline else {}
    versions["this"] = {}
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as servers:

        def new_folder() -> Path:
            return Path(tempfile.mkdtemp(dir=temporary))

        def broker_settings(name: str) -> dict[str, str]:
            if name not in BROKERS:
                return {}
            return {"CELERY_BROKER_URL": servers.enter_context(BROKERS[name](new_folder()).running()).url}

        s3 = servers.enter_context(Seaweed(new_folder(), f"-metricsPort={port}", f"-metricsIp={HOST}").running())
        os.environ["AWS_ENDPOINT_URL"] = s3.url
        distant = {"AWS_ENDPOINT_URL": f"http://{HOST}:{start_relay(s3.port)}"}
        brokers = {name: broker_settings(name) for name in arguments.broker or ("none", "Redis")}
        print("| Store | Broker | Code | Videos an hour | Wall ms | Worker's CPU ms | S3 requests |")
        print("|---|---|---|---|---|---|---|")
        for store, broker, version in product(arguments.store or STORES, brokers, versions):
            folder = new_folder()
            root = str(folder) if store == "folder" else f"s3://{s3.bucket}/{uuid.uuid4().hex}"
            env = (distant if store == "distant" else {}) | brokers[broker] | versions[version]
            print(
                f"| {store} | {broker} | {version} | {measure(root, folder, arguments.videos, port, **env)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
