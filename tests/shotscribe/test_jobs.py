from archive.jobs.lease import Lease
from archive.jobs.record import Job
from tests.clips import clip


def test_status_and_retry(site, shotscribe):
    for key, data in {"a.mp4": clip(), "news/junk.mp4": b"junk", "sport/junk.mp4": b"junk"}.items():
        site.put(key, data)
    shotscribe(site, "annotate", site.env["SHOTSCRIBE_VIDEOS"])
    site.put("new.mp4", clip())
    site.put("held.mp4", clip())
    Lease(site.archive.jobs, "held.mp4", lease_s=600, max_tries=3).claim(
        lambda _: Job(key="held.mp4", uri="", version="")
    )

    failed = [{"key": key, "reason": site.job(key).reason} for key in ("news/junk.mp4", "sport/junk.mp4")]
    status = shotscribe(site, "status", "--json").json
    assert status.pop("time_left_s") > 0
    assert status == {"done": 1, "running": 1, "waiting": 1, "failed": failed}
    assert shotscribe(site, "retry", "news/", "--json").json == {"retried": ["news/junk.mp4"]}
    assert site.job("news/junk.mp4").tries == ()
    assert shotscribe(site, "status").out.startswith("1 done, 1 running, 2 waiting, 1 failed\n")


def test_status_counts_a_lone_file_and_needs_no_videos_folder(folder_site, shotscribe):
    assert shotscribe(folder_site, "status", "--json").json == {"done": 0, "running": 0, "waiting": 0, "failed": []}
    assert not (folder_site.folder / "annotations").exists()
    (folder_site.folder / "lone.mp4").write_bytes(clip())
    shotscribe(folder_site, "annotate", "lone.mp4")
    assert shotscribe(folder_site, "status", "--json").json["done"] == 1


def test_a_missing_bucket_is_an_error_and_not_an_empty_archive(folder_site, s3_root, shotscribe):
    ran = shotscribe(folder_site, "status", "--videos", "s3://no-such-bucket", "--json")
    assert (ran.status, ran.out) == (1, "")
    assert "NoSuchBucket" in ran.err
