"""What can be checked of deploy/ without a container engine or a cluster."""

import json
import re
from fnmatch import fnmatchcase

import kubernetes_validate
import pytest
import yaml

from archive import layout
from archive.access import Embargoes, accounts, embargoes, sign_ins
from archive.decks import Deck, Slide, save_deck
from archive.edits import edits_path, read_edits
from archive.library import Archive
from archive.status import StatusScanner
from archive.stores.probe import check_conditional_writes
from shotscribe.settings import PREFIX, Settings
from tests.clips import clip
from tests.inline import runner_on
from tests.needs import ROOT
from tests.rights import set_record
from tests.sidecars import edit
from worker.discovery.election import Election

DEPLOY = ROOT / "deploy"
ACTIONS = {"HeadObject": "s3:GetObject", "ListObjectsV2": "s3:ListBucket"}  # the others bear their own names


@pytest.mark.parametrize("name", ["namespace", "redis", "web", "worker", "decoders/decoder"])
def test_manifests_fit_the_kubernetes_schemas(name):
    for resource in yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text()):
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), strict=True)


def test_only_real_settings_are_set():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*") if path.is_file())
    assert {name.lower() for name in re.findall(rf"{PREFIX}(\w+)", text)} <= set(Settings.model_fields)


def test_the_kubernetes_worker_runs_the_images_command_with_a_video_for_every_two_cores():
    _, deployment = yaml.safe_load_all((DEPLOY / "kubernetes/worker.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    command = json.loads((DEPLOY / "Dockerfile").read_text().rpartition("\nCMD ")[2])
    assert container["args"] == [*command, "--concurrency", str(int(container["resources"]["requests"]["cpu"]) // 2)]


def test_decoders_take_their_queue_reach_the_broker_and_ask_for_no_gpu():
    decoder = yaml.safe_load(text := (DEPLOY / "kubernetes/decoders/decoder.yaml").read_text())["spec"]["template"]
    *_, policy = yaml.safe_load_all((DEPLOY / "kubernetes/redis.yaml").read_text())
    (admitted,) = policy["spec"]["ingress"][0]["from"][0]["podSelector"]["matchExpressions"]
    assert admitted["values"] == ["shotscribe-worker", decoder["metadata"]["labels"]["app"]]
    assert (decoder["spec"]["containers"][0]["args"][-1], "nvidia" in text) == ("--queues=decode", False)


def test_the_files_that_the_image_copies_by_name_are_in_its_context():
    names = re.search(r"^COPY (\w.*) \./$", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1].split()
    context = (ROOT / ".dockerignore").read_text().splitlines()
    assert [name for name in names if f"!{name}" not in context or not (ROOT / name).exists()] == []


def test_s3_accepts_the_lifecycle_rules_and_they_expire_no_current_object(moto):
    s3, rules = moto.client(), json.loads((DEPLOY / "lifecycle.json").read_text())
    s3.create_bucket(Bucket="versioned")
    s3.put_bucket_lifecycle_configuration(Bucket="versioned", LifecycleConfiguration=rules)
    (rule,) = s3.get_bucket_lifecycle_configuration(Bucket="versioned")["Rules"]
    assert rule["Expiration"] == {"ExpiredObjectDeleteMarker": True}
    assert rule["NoncurrentVersionExpiration"] == {"NoncurrentDays": 1}
    folders = [layout.ACTIVE, layout.JOBS, layout.LISTER, layout.EDITS, layout.SIDECARS]
    covered = [folder for folder in folders if f"annotations/{folder}".startswith(rule["Filter"]["Prefix"])]
    assert covered == folders[:3]


def allows(action, resource, policy="iam-policy.json"):
    """Whether the IAM policy has a statement that allows this action on this resource."""

    def as_list(value):
        return [value] if isinstance(value, str) else value

    return any(
        action in as_list(rule["Action"]) and any(fnmatchcase(resource, each) for each in as_list(rule["Resource"]))
        for rule in json.loads((DEPLOY / policy).read_text())["Statement"]
    )


def test_the_policy_allows_every_request_of_a_worker_and_no_write_to_videos_or_accounts(s3_root, folder_site):
    uploads = Archive.open(f"{s3_root}/videos", f"{s3_root}/annotations").videos
    archive, requests = Archive.open(f"{s3_root}/videos", f"{s3_root}/annotations"), set()

    def record_request(params, model, **_):
        path = "/" + params["Key"].partition("/")[2] if "Key" in params else ""
        requests.add((ACTIONS.get(model.name, f"s3:{model.name}"), f"arn:aws:s3:::my-archive{path}"))

    for store in (archive.videos, archive.annotations):
        store.client.meta.events.register("before-parameter-build.s3", record_request)
    check_conditional_writes(archive.annotations)
    archive.bind_root()
    Election(archive.annotations, 30).try_to_lead()
    for frames in (10, 12):
        uploads.write("a.mp4", clip(frames))
        assert [video.is_due for video in StatusScanner(archive).scan()] == [True]
        assert runner_on(folder_site, archive).process_if_due("a.mp4").kind == "done"
    operator = Archive.open(f"{s3_root}/videos", f"{s3_root}/annotations")
    edit(operator, "a.mp4", 0, note="Renamed soon")
    save_deck(operator, Deck(slides=[Slide(key="a.mp4", end_s=0.1)]))
    set_record(operator, "a.mp4", rights="none")
    Embargoes(operator).add_key("a.mp4")
    uploads.write("b.mp4", clip(12))
    uploads.delete("a.mp4")
    runner_on(folder_site, archive).process_if_due("b.mp4")
    assert read_edits(operator, "b.mp4")

    assert len({action for action, _ in requests}) == 4
    assert [request for request in requests if not allows(*request)] == []
    for path in ("videos/a.mp4", f"annotations/{accounts.PATH}", f"annotations/{sign_ins.FOLDER}a.json"):
        assert not any(allows(f"s3:{verb}Object", f"arn:aws:s3:::my-archive/{path}") for verb in ("Put", "Delete"))


def test_the_web_policy_writes_edits_and_sign_ins_and_nothing_that_others_own():
    def may(verb, path):
        return allows(f"s3:{verb}Object", f"arn:aws:s3:::my-archive/{path}", "iam-policy-web.json")

    edits, others = f"annotations/{edits_path('a.mp4')}", ["videos/a.mp4", f"annotations/{layout.sidecar('a.mp4')}"]
    others += [f"annotations/{path}" for path in (accounts.PATH, embargoes.PATH)]
    assert all(may(verb, f"annotations/{sign_ins.FOLDER}a.json") for verb in ("Get", "Put", "Delete"))
    assert may("Put", f"annotations/{layout.CHANGES}000000000.json")
    assert may("Put", f"annotations/{layout.job('a.mp4')}")
    assert (may("Get", edits), may("Put", edits), may("Delete", edits)) == (True, True, False)
    assert [(may("Get", path), may("Put", path), may("Delete", path)) for path in others] == [(True, False, False)] * 4
