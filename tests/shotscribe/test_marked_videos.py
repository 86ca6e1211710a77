from tests.clips import clip
from tests.inline import runner_on


def test_status_says_why_a_marked_video_waits(folder_site, shotscribe, monkeypatch):
    def reason():
        status = shotscribe(folder_site, "status", "--json").json
        assert (status["waiting"], [each["key"] for each in status["waiting_reasons"]]) == (1, ["a.mp4"])
        return status["waiting_reasons"][0]["reason"]

    folder_site.put("a.mp4", clip())
    worker = runner_on(folder_site)
    worker.process_if_due("a.mp4")
    shotscribe(folder_site, "reannotate", "--mark", "--detector", "content", "--stages", "scenes")
    assert "no worker has come to it" in reason()
    worker.process_if_due("a.mp4")
    assert "as shots has another model or other options" in reason()
    assert "and scenes is not among its stages" in reason()
    assert f"waiting  a.mp4: {reason()}" in shotscribe(folder_site, "status").out
    monkeypatch.setattr("shotscribe.cli.status.MAX_NAMED_VIDEOS", 0)
    assert f"waiting  1 video: {reason()}" in shotscribe(folder_site, "status").out
    record = folder_site.job("a.mp4").nonce
    worker.process_if_due("a.mp4")
    assert folder_site.job("a.mp4").nonce == record
    shotscribe(folder_site, "reannotate", "--mark")
    worker.process_if_due("a.mp4")
    assert shotscribe(folder_site, "status", "--json").json == {"done": 1, "running": 0, "waiting": 0, "failed": []}
