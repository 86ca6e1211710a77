"""A watching worker on the default broker: starting, refusing to, and what it tells its operator."""

import http.client
import os
import signal
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from archive import layout
from tests.clips import clip
from tests.servers import HOST, TIMEOUT_S, free_ports, wait_for
from tests.sites import Site


def get(port, path):
    with suppress(ConnectionError), closing(http.client.HTTPConnection(HOST, port, timeout=60)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    return None, ""


def metric_samples(port):
    families = text_string_to_metric_families(get(port, "/metrics")[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_awkward_names_are_annotated_other_files_passed_over_and_all_of_it_counted(site):
    keys = ["a b+c.MP4", "100% #1?.mov", "Überfahrt/東京 🎬.Mkv"]
    for frames, key in enumerate(keys, start=10):
        site.put(key, clip(frames))
    for key in ("notes.pdf", ".DS_Store", "._a.mp4", "empty.mp4"):
        site.put(key, b"")
    (port,) = free_ports(1)
    worker = site.start(SHOTSCRIBE_METRICS_PORT=str(port))
    site.settle()
    assert sorted(key for key, _ in site.archive.list_sidecars()) == sorted(keys)
    assert site.states() == {"done": 3, "failed": 1}
    assert [event["key"] for event in wait_for(lambda: worker.events("failed"))] == ["empty.mp4"]

    expected = {
        ("shotscribe_attempts_total", "done"): 3,
        ("shotscribe_attempts_total", "failed"): 1,
        ("shotscribe_stage_seconds_count", "shots"): 3,
        ("shotscribe_videos", "done"): 3,
        ("shotscribe_videos", "waiting"): 0,
        ("shotscribe_lister",): 1,
    }
    wait_for(lambda: expected.items() <= metric_samples(port).items(), "the metrics")
    assert [get(port, path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 200, 404]
    worker.signal_all(signal.SIGINT)
    assert worker.process.wait(10) in (0, 1)  # Celery's status after Ctrl-C is 1
    assert "Traceback" not in worker.log.read_text()


def test_a_slow_copy_is_started_once_when_it_is_whole(folder_site):
    (folder_site.folder / "videos").mkdir()
    folder_site.start_fleet(1, SHOTSCRIBE_SETTLE_S="5")
    data = clip(30)
    with (folder_site.folder / "videos/a.mp4").open("wb", buffering=0) as file:
        for start in range(0, len(data), step := len(data) // 12):
            file.write(data[start : start + step])
            time.sleep(0.5)
    folder_site.settle()
    assert folder_site.valid_sidecar("a.mp4").video.frame_count == 30
    assert len(folder_site.events("started")) == 1


@pytest.mark.parametrize("has_video", [False, True])
def test_a_machine_that_cannot_load_its_models_claims_nothing_and_is_not_ready(folder_site, has_video):
    folder_site.put("a.mp4" if has_video else "notes.txt", clip())
    (port,) = free_ports(1)
    (folder_site.signals / "fail-loading").touch()
    worker = folder_site.start(SHOTSCRIBE_METRICS_PORT=str(port))
    assert "while loading" in wait_for(lambda: worker.events("machine_fault"))[0]["reason"]
    assert [get(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    assert folder_site.job("a.mp4") is None

    (folder_site.signals / "fail-loading").unlink()
    wait_for(lambda: get(port, "/readyz")[0] == 200)
    folder_site.settle()


def test_an_idle_worker_is_ready_only_while_its_models_are_loaded(folder_site):
    folder_site.put("notes.txt", b"")
    (port,) = free_ports(1)
    (hold := folder_site.signals / "hold-loading").touch()
    (worker,) = folder_site.start_fleet(1, SHOTSCRIBE_METRICS_PORT=str(port))
    (model_process,) = folder_site.stalled()
    assert [get(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    hold.unlink()
    wait_for(lambda: get(port, "/readyz")[0] == 200)

    hold.touch()
    os.kill(model_process, signal.SIGKILL)
    folder_site.stalled(2)
    assert get(port, "/readyz")[0] == 503
    worker.signal_all(signal.SIGTERM)
    assert worker.process.wait(TIMEOUT_S) == 0


def test_the_annotations_of_another_root_are_refused(folder_site):
    folder_site.archive.bind_root()
    worker = folder_site.start(SHOTSCRIBE_VIDEOS=str(folder_site.folder / "other"))
    assert worker.process.wait(TIMEOUT_S) == 1
    assert "keys would collide" in worker.events("refusing to start")[0]["reason"]


def test_a_missing_folder_is_waited_for_and_is_not_the_root_on_record_meanwhile(folder_site):
    worker = folder_site.start(SHOTSCRIBE_VIDEOS="./vidoes")
    assert "no folder ./vidoes" in wait_for(lambda: worker.events("waiting for the store"))[0]["reason"]
    assert not folder_site.stored(layout.ROOT)
    (folder_site.folder / "vidoes").mkdir()
    wait_for(lambda: worker.events("watching"))
    assert folder_site.stored(layout.ROOT)


class IgnoresConditions(BaseHTTPRequestHandler):
    """The little of S3 that a worker's checks use, as a store answers that drops If-Match and If-None-Match."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b"<Error><Code>NoSuchKey</Code></Error>" if self.command == "GET" else b""
        self.send_response(404 if body else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_DELETE = answer


def test_a_store_that_ignores_conditional_writes_is_refused(tmp_path, monkeypatch):
    with ThreadingHTTPServer((HOST, 0), IgnoresConditions) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{server.server_port}")
        with closing(Site("s3://careless", tmp_path)) as site:
            worker = site.start()
            assert worker.process.wait(TIMEOUT_S) == 1
            assert "ignores conditional writes" in worker.events("refusing to start")[0]["reason"]
            assert "FAIL  annotations: s3://careless/annotations/ ignores conditional" in site.run("doctor").stdout
        server.shutdown()


def test_a_bad_setting_is_named_without_a_traceback(folder_site):
    (folder_site.folder / ".env").write_text("SHOTSCRIBE_MAX_TRIES=many\n")
    worker = folder_site.start()
    assert worker.process.wait(TIMEOUT_S) == 2
    assert "SHOTSCRIBE_MAX_TRIES is 'many'" in worker.log.read_text()
    assert "Traceback" not in worker.log.read_text()
