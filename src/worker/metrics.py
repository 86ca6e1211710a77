"""Prometheus metrics, and the HTTP server that offers them beside the health probes."""

import threading
from collections import Counter as Tally
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, get_args

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from shotscribe.jobs.outcomes import Kind, Outcome

STAGE_BUCKETS_S = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000)
STATES = ("done", "running", "waiting", "failed")


class Metrics:
    """One worker's metrics. docs/operations.md describes each."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        common: dict[str, Any] = {"namespace": "shotscribe", "registry": self.registry}
        self.attempts = Counter("attempts", "Attempts by this worker, by how they ended", ["outcome"], **common)
        self.footage = Counter("footage_seconds", "Duration of the videos that this worker has read", **common)
        self.stages = Histogram(
            "stage_seconds", "A stage's time on a video", ["stage"], buckets=STAGE_BUCKETS_S, **common
        )
        self.stage_failures = Counter("stage_failures", "Stages that left only a warning", ["stage"], **common)
        self.busy = Gauge("busy", "Videos that this worker has in hand", **common)
        self.lister = Gauge("lister", "1 on the worker that lists", **common)
        self.videos = Gauge("videos", "Videos at the last listing; waiting is the backlog", ["state"], **common)
        self.listing = Gauge("listing_seconds", "How long the last listing took", **common)
        self.listed_at = Gauge("listing_timestamp_seconds", "When the last listing ended", **common)
        self.discovery_errors = Counter("discovery_errors", "Faults of the store, broker or SQS", ["duty"], **common)
        for kind in get_args(Kind):
            self.attempts.labels(kind)

    def observe(self, outcome: Outcome) -> None:
        """Count an attempt, with its stages' times and failures."""
        self.attempts.labels(outcome.kind).inc()
        if outcome.sidecar is None:
            return
        for name in outcome.stages_run:
            if name in outcome.stages_failed:
                self.stage_failures.labels(name).inc()
            else:
                self.stages.labels(name).observe(outcome.sidecar.provenance.stages[name].elapsed_s)
        if "shots" in outcome.stages_run:
            self.footage.inc(outcome.sidecar.video.duration_s)

    def observe_listing(self, counts: Tally[str], elapsed_s: float) -> None:
        """Record a listing: its count of videos by state, and how long it took."""
        for state in STATES:
            self.videos.labels(state).set(counts[state])
        self.listing.set(elapsed_s)
        self.listed_at.set_to_current_time()

    def set_lister(self, is_lister: bool) -> None:
        self.lister.set(is_lister)
        self.videos.clear()  # a former lister's figures would be stale


def serve(metrics: Metrics, probes: Mapping[str, Callable[[], bool]], host: str, port: int) -> None:
    """Answer /metrics and each probe's path, until the process ends."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            status, body = HTTPStatus.NOT_FOUND, b""
            if path == "/metrics":
                status, body = HTTPStatus.OK, generate_latest(metrics.registry)
            elif path in probes:
                status = HTTPStatus.OK if probes[path]() else HTTPStatus.SERVICE_UNAVAILABLE
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer((host, port), Handler)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
