"""S3's notifications, read from SQS. They only cut the delay: listing finds whatever they lose."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote_plus, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from archive.library import Archive
from shotscribe.errors import MachineFault

LONG_POLL_S = 10
_REGION_IN_HOST = re.compile(r"(?:^|\.)sqs\.([a-z0-9-]+)\.(?:vpce\.)?amazonaws\.com")


class EventQueue:
    """An SQS queue of S3 notifications. Its methods raise `MachineFault` if SQS fails."""

    def __init__(self, url: str) -> None:
        self._url = url
        region = _REGION_IN_HOST.search(urlsplit(url).netloc)
        config = Config(connect_timeout=5, read_timeout=LONG_POLL_S + 10, retries={"mode": "standard"})
        with self._translating_errors():
            self._client = boto3.Session().client("sqs", region_name=region[1] if region else None, config=config)

    def check(self) -> None:
        """Make one request, to show that the queue exists and may be read."""
        with self._translating_errors():
            self._client.get_queue_attributes(QueueUrl=self._url, AttributeNames=["ApproximateNumberOfMessages"])

    def receive(self) -> list[str]:
        """Wait up to 10 s for the addresses of new objects. Every message is deleted, even one that names none."""
        with self._translating_errors():
            answer = self._client.receive_message(
                QueueUrl=self._url, MaxNumberOfMessages=10, WaitTimeSeconds=LONG_POLL_S
            )
            messages = answer.get("Messages", [])
            if messages:
                self._client.delete_message_batch(
                    QueueUrl=self._url,
                    Entries=[{"Id": str(n), "ReceiptHandle": each["ReceiptHandle"]} for n, each in enumerate(messages)],
                )
        return [uri for message in messages for uri in created_objects(message["Body"])]

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise MachineFault(f"{self._url}: {error}") from error


def created_objects(body: str) -> list[str]:
    """The `s3://` addresses in a message from S3 itself, from SNS or from EventBridge; none for any other message."""
    try:
        return [f"s3://{bucket}/{key}" for bucket, key in _buckets_and_keys(json.loads(body))]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []


def _buckets_and_keys(event: Any) -> Iterator[tuple[str, str]]:
    if event.get("Type") == "Notification":
        yield from _buckets_and_keys(json.loads(event["Message"]))
    elif event.get("detail-type") == "Object Created":
        # Whether EventBridge encodes its keys is undocumented. A look at a key that isn't there does no harm.
        bucket, key = event["detail"]["bucket"]["name"], event["detail"]["object"]["key"]
        yield from ((bucket, spelling) for spelling in dict.fromkeys([key, unquote_plus(key)]))
    else:
        for record in event.get("Records", []):  # s3:TestEvent has none
            if "ObjectCreated" in record["eventName"]:
                yield record["s3"]["bucket"]["name"], unquote_plus(record["s3"]["object"]["key"])


def video_key(archive: Archive, uri: str) -> str | None:
    """The key of the object at `uri`, or None unless it is a video under the videos root."""
    root, annotations = archive.videos.uri(), archive.annotations.uri()
    is_annotation = annotations.startswith(root) and uri.startswith(annotations)
    key = uri.removeprefix(root)
    return key if uri.startswith(root) and not is_annotation and archive.is_video(key) else None
