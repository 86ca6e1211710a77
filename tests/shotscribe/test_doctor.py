import json

from tests.clips import clip
from tests.servers import HOST, free_ports


def test_a_healthy_fleet(fleet):
    fleet.put("a.mp4", clip())
    ran = fleet.run("doctor", "--json")
    checks = {check["name"]: check for check in json.loads(ran.stdout)["checks"]}
    assert ran.returncode == 0, ran.stdout
    assert list(checks) == ["credentials", "videos", "annotations", "broker", "scratch", "device", "models", "sample"]
    assert checks["sample"]["detail"].startswith("annotated a video of 4 shots")
    assert "listed and read" in checks["videos"]["detail"]
    assert not fleet.stored()


def test_every_fault_comes_with_a_way_to_mend_it(folder_site, s3_root):
    (closed_port,) = free_ports(1)
    ran = folder_site.run(
        *("doctor", "--json", "--stages", "captions", "--device", "cuda:99", "--model", "nowhere"),
        *("--videos", f"{s3_root}/videos", "--annotations", f"{s3_root}/annotations"),
        CELERY_BROKER_URL=f"redis://:hunter2@{HOST}:{closed_port}",
        AWS_SECRET_ACCESS_KEY="wrong",
        SHOTSCRIBE_SCRATCH="/dev/null/scratch",
    )
    faults = {check["name"]: check for check in json.loads(ran.stdout)["checks"] if not check["ok"]}
    assert ran.returncode == 1
    assert list(faults) == ["videos", "annotations", "broker", "scratch", "device", "models", "sample"]
    assert "SignatureDoesNotMatch" in faults["videos"]["detail"]
    assert all(fault["detail"] and fault["mend"] for fault in faults.values())
    assert "hunter2" not in ran.stdout + ran.stderr
    assert "Traceback" not in ran.stderr
