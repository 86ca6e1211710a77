import json
from contextlib import closing

import pytest

from archive.library import Archive
from shotscribe.jobs.sqs import created_objects, video_key
from tests.clips import clip
from tests.servers import wait_for
from tests.sites import Site

KEY = "news/東京 a+b 100%.mp4"
ENCODED = "news/%E6%9D%B1%E4%BA%AC+a%2Bb+100%25.mp4"


def s3_event(name="ObjectCreated:Put"):
    return json.dumps({"Records": [{"eventName": name, "s3": {"bucket": {"name": "b"}, "object": {"key": ENCODED}}}]})


def eventbridge_event(key, kind="Object Created"):
    return json.dumps({"detail-type": kind, "detail": {"bucket": {"name": "b"}, "object": {"key": key}}})


@pytest.mark.parametrize(
    "body",
    [
        s3_event(),
        json.dumps({"Type": "Notification", "Message": s3_event()}),
        eventbridge_event(ENCODED),
        eventbridge_event(KEY),
    ],
)
def test_each_form_of_event_names_the_object(body):
    assert f"s3://b/{KEY}" in created_objects(body)


@pytest.mark.parametrize(
    "body",
    [
        '{"Event": "s3:TestEvent"}',
        s3_event("ObjectRemoved:Delete"),
        eventbridge_event(KEY, "Object Deleted"),
        "",
        "[1]",
        '{"Records": [3]}',
    ],
)
def test_other_messages_name_nothing(body):
    assert created_objects(body) == []


def test_only_videos_under_the_root_count():
    archive = Archive.open("s3://b/in", "s3://b/in/annotations")
    uris = [
        "s3://b/in/a.MP4",
        "s3://b/inbox/a.mp4",
        "s3://c/in/a.mp4",
        "s3://b/in/a.pdf",
        "s3://b/in/annotations/a.mp4",
    ]
    assert [video_key(archive, uri) for uri in uris] == ["a.MP4", None, None, None, None]


def test_an_upload_is_annotated_on_its_event_with_no_listing_due(moto, tmp_path):
    s3, sqs = moto.client(), moto.client("sqs")
    s3.create_bucket(Bucket="announced")
    url = sqs.create_queue(QueueName="uploads")["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    rule = {"QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}
    s3.put_bucket_notification_configuration(
        Bucket="announced", NotificationConfiguration={"QueueConfigurations": [rule]}
    )
    sqs.send_message(QueueUrl=url, MessageBody="no event at all")

    with closing(Site("s3://announced", tmp_path)) as site:
        worker = site.start("--loglevel", "DEBUG", SHOTSCRIBE_EVENTS_QUEUE_URL=url, SHOTSCRIBE_SCAN_INTERVAL_S="3600")
        wait_for(lambda: worker.events("listed"))
        site.put(KEY, clip())
        site.settle()
        assert site.states() == {"done": 1}
        assert len(worker.events("listed")) == 1
        left = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        assert left["ApproximateNumberOfMessages"] == left["ApproximateNumberOfMessagesNotVisible"] == "0"
