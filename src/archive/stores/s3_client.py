"""Builds boto3's S3 client. Endpoint, region and credentials are boto3's own settings."""

import os
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.utils import determine_content_length, parse_timestamp

from archive.parallel import THREADS

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CHECKSUM_SETTINGS = ("request_checksum_calculation", "response_checksum_validation")
SMALL_BODY_BYTES = 1 << 20

# Give up well within a lease. Callers know better than boto3 how long to keep trying.
CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=15,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=3 * THREADS,
)


def create_client() -> "S3Client":
    """Build a client. Outside AWS it sends checksums only where required, unless the user's settings say otherwise.

    Many other stores refuse the checksums that boto3 adds by default, or store their framing as part of the object.
    """
    core = botocore.session.get_session()
    core.register("before-sign.s3.PutObject", _send_small_body_at_once)
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_parse_date)
    session = boto3.Session(botocore_session=core)
    client = session.client("s3", config=CLIENT_CONFIG)
    if is_aws(client):
        return client
    profile = core.get_scoped_config()
    unset = [name for name in CHECKSUM_SETTINGS if f"AWS_{name.upper()}" not in os.environ and name not in profile]
    checksums: dict[str, Any] = dict.fromkeys(unset, "when_required")
    return session.client("s3", config=CLIENT_CONFIG.merge(Config(**checksums)))


def is_aws(client: "S3Client") -> bool:
    """Whether the client's endpoint is one of Amazon's."""
    host = urlsplit(client.meta.endpoint_url).hostname or ""
    return host.endswith((".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"))


def _send_small_body_at_once(**event: Any) -> None:
    """Drop `Expect: 100-continue`, which spares a refused upload but costs every write a second round trip."""
    request: AWSRequest = event["request"]
    size = request.headers.get("X-Amz-Decoded-Content-Length") or determine_content_length(request.data)
    if size is not None and int(size) <= SMALL_BODY_BYTES:
        del request.headers["Expect"]


def _parse_date(text: str) -> datetime:
    """Parse ISO and HTTP dates directly, because botocore's general parser takes about half of a listing's time."""
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(text)
    with suppress(AttributeError, ValueError):
        if text.endswith(" GMT"):
            return parsedate_to_datetime(text)
    return parse_timestamp(text)  # the answers of credential services have other forms
