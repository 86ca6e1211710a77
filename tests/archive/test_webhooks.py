import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from archive import webhooks
from archive.changes import record_change
from archive.errors import InvalidInput, UnusableObject
from archive.library import Archive
from archive.webhooks import DELIVERY, Receiver, read_delivery, send_changes
from tests.receiver import SECRET, receiving
from tests.servers import wait_for
from tests.sidecars import folder_archive


@pytest.fixture
def server():
    with receiving() as server:
        yield server


@pytest.fixture
def archive(tmp_path):
    archive = folder_archive(tmp_path)
    for key in "abc":
        record_change(archive, "annotated", key)
    return archive


def sent(server):
    return "".join(request["data"]["key"] for request in server.requests)


def let_time_pass(archive, seconds):
    os.utime(archive.annotations.local_path(DELIVERY), (time.time() - seconds,) * 2)


def test_each_kind_is_signed_and_sent_once_in_order(any_root, server):
    archive, receiver = Archive.open(f"{any_root}/videos", f"{any_root}/annotations"), Receiver(server.url, SECRET)
    kinds = ["annotated", "failed", "edited", "erased"]
    for kind in kinds:
        record_change(archive, kind, 'news/"é".mp4')
    assert [send_changes(archive, receiver) for _ in range(2)] == [True, False]
    assert [(request["type"], request["data"]) for request in server.requests] == [
        (f"video.{kind}", {"key": 'news/"é".mp4', "cursor": cursor}) for cursor, kind in enumerate(kinds, start=1)
    ]


def test_a_refused_change_is_sent_again_after_a_growing_pause(archive, server):
    server.statuses, receiver = [200, 500, 307], Receiver(server.url, SECRET)
    send_changes(archive, receiver)
    assert read_delivery(archive).hold_s == 1
    let_time_pass(archive, 2)
    send_changes(archive, receiver)
    send_changes(archive, receiver)
    delivery = read_delivery(archive)
    assert (sent(server), delivery.cursor, delivery.hold_s) == ("abb", 1, 3)
    assert delivery.error == "it answered 307, and redirects are not followed"
    let_time_pass(archive, 4)
    send_changes(archive, receiver)
    assert (sent(server), read_delivery(archive).error) == ("abbbc", "")
    assert len({request["id"] for request in server.requests}) == 3
    assert {request["path"] for request in server.requests} == {"/hook"}


def test_a_silent_receiver_times_out(archive, server, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_S", 0.2)
    server.answering.clear()
    send_changes(archive, Receiver(server.url, SECRET))
    assert "Timeout" in read_delivery(archive).error
    assert read_delivery(archive).cursor == 0


def test_one_process_sends_at_a_time_until_its_lease_ends(archive, server):
    receiver = Receiver(server.url, SECRET)
    server.answering.clear()
    with ThreadPoolExecutor() as pool:
        frozen = pool.submit(send_changes, archive, receiver)
        wait_for(lambda: server.requests)
        send_changes(archive, receiver)
        assert sent(server) == "a"
        let_time_pass(archive, webhooks.LEASE_S + 1)
        successor = pool.submit(send_changes, archive, receiver)
        wait_for(lambda: sent(server) == "aa")
        server.answering.set()
        assert frozen.result()
        assert successor.result()
    assert (read_delivery(archive).cursor, read_delivery(archive).hold_s) == (3, 0)


def test_a_damaged_record_is_left_alone(archive, server):
    archive.annotations.write(DELIVERY, b"{")
    with pytest.raises(UnusableObject, match=r"webhook\.json is damaged"):
        send_changes(archive, Receiver(server.url, SECRET))
    assert (archive.annotations.read(DELIVERY).data, server.requests) == (b"{", [])


@pytest.mark.parametrize(
    ("url", "secret", "setting"),
    [
        ("localhost/hook", SECRET, "URL"),
        ("http://localhost:port", SECRET, "URL"),
        ("http://localhost", "", "SECRET"),
        ("http://localhost", "whsec_c2hvcnQ=", "SECRET"),
        ("http://localhost", "a long phrase that somebody typed, which is not base64", "SECRET"),
    ],
)
def test_bad_settings_are_named(url, secret, setting):
    with pytest.raises(InvalidInput, match=f"SHOTSCRIBE_WEBHOOK_{setting} must be"):
        Receiver(url, secret)


def test_messages_keep_the_addresss_secrets():
    assert Receiver("https://ann:password@localhost:8443/t0ken?key=1", SECRET).origin == "https://localhost:8443"
