"""A boto3 client, set up for many small requests."""

from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError
from botocore.handlers import add_expect_header
from botocore.utils import parse_timestamp

from feedgate.settings import S3Settings
from feedgate.store.protocol import StoreError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def new_client(
    settings: S3Settings, *, session: boto3.Session | None = None, verify: bool | str | None = None
) -> "S3Client":
    config = Config(
        connect_timeout=5,
        retries={"mode": "standard", "total_max_attempts": 3},
        max_pool_connections=200,  # Eight feeds, each with its threads. They are opened as needed.
        # Some compatible servers cannot take the checksums that botocore adds by default.
        request_checksum_calculation="when_required" if settings.endpoint_url else None,
        response_checksum_validation="when_required" if settings.endpoint_url else None,
    )
    try:
        session = session or boto3.Session()
        session._session.get_component("response_parser_factory").set_parser_defaults(
            timestamp_parser=_time_of
        )
        client = session.client(
            "s3",
            endpoint_url=settings.endpoint_url,
            region_name=settings.region,
            config=config,
            verify=verify,
        )
    except (BotoCoreError, ValueError) as error:
        raise StoreError(f"Could not set up S3: {error}. Check the s3 settings and AWS_PROFILE.") from error
    # Asking leave to send a body costs each small write a second round trip.
    client.meta.events.unregister("before-call.s3", add_expect_header)
    return client


def _time_of(text: str) -> datetime:
    """botocore guesses at each time's format, which is half of what a listing costs."""
    try:
        return datetime.fromisoformat(text) if str(text).endswith("Z") else parsedate_to_datetime(str(text))
    except ValueError:
        return parse_timestamp(text)
