"""A real worker with subtitle files and a webhook receiver."""

from tests.clips import clip
from tests.receiver import SECRET, receiving
from tests.servers import wait_for

SRT = b"1\n00:00:00,000 --> 00:00:00,300\n%s\n"


def test_a_silent_receiver_holds_nothing_up_and_misses_nothing(folder_site):
    site = folder_site
    site.put("a.mp4", clip())
    site.put("a.srt", SRT % b"Hello")
    with receiving() as receiver:
        receiver.answering.clear()
        receiver.statuses = [503]
        site.start(SHOTSCRIBE_WEBHOOK_URL=receiver.url, SHOTSCRIBE_WEBHOOK_SECRET=SECRET)
        wait_for(lambda: receiver.requests, "the first webhook")
        assert site.valid_sidecar("a.mp4").transcript[0].text == "Hello"
        site.put("a.srt", SRT % b"Goodbye")
        site.settle()
        assert site.valid_sidecar("a.mp4").transcript[0].text == "Goodbye"
        site.archive.videos.delete("a.srt")
        site.settle()
        site.put("junk.mp4", b"junk")
        site.settle()
        assert (site.valid_sidecar("a.mp4").transcript, len(receiver.requests)) == ([], 1)
        receiver.answering.set()
        wait_for(lambda: len(receiver.requests) == 5, "the other webhooks")
    assert [(request["type"], request["data"]["cursor"]) for request in receiver.requests] == [
        *(("video.annotated", cursor) for cursor in (1, 1, 2, 3)),
        ("video.failed", 4),
    ]
    assert [event["stages"] for event in site.events("done")] == [["shots"], [], []]
