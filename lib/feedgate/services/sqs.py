"""A bucket's events, from an SQS queue. They only say when to look: the listing says what is there."""

import json
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_plus

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from feedgate.core.errors import ServiceError
from feedgate.settings import S3Settings

_LONG_POLL_SECONDS, _OUTAGE_PAUSE = 20, 15.0

logger = logging.getLogger(__name__)


class BucketEvents:
    """Listens in a thread of its own, and takes every message off the queue."""

    def __init__(self, s3: S3Settings, prefix_url: str, session: boto3.Session | None = None) -> None:
        self._s3, self._prefix_url, self._session = s3, prefix_url, session
        self._news, self._stop = threading.Event(), threading.Event()
        self.is_listening = True  # False in an outage, when the watcher should poll.

    def start(self) -> None:
        threading.Thread(target=self._listen, name="bucket events", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def take_news(self) -> bool:
        """Whether a key was made under the prefix since the last call. Look after calling, not before."""
        if has_news := self._news.is_set():
            self._news.clear()
        return has_news

    def _listen(self) -> None:
        client = None
        while not self._stop.is_set():
            try:
                client = client or _client(self._s3, self._session)
                self._receive(client)
                self.is_listening = True
            except (BotoCoreError, ClientError, ValueError) as error:
                self.is_listening = False
                logger.warning("%s", _explained(error))
                self._stop.wait(_OUTAGE_PAUSE)

    def _receive(self, client: Any) -> None:
        queue = self._s3.queue_url
        reply = client.receive_message(
            QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=_LONG_POLL_SECONDS
        )
        if not (messages := reply.get("Messages")):
            return
        receipts = [{"Id": str(n), "ReceiptHandle": m["ReceiptHandle"]} for n, m in enumerate(messages)]
        if self._stop.is_set():  # They are for whoever listens now.
            entries = [receipt | {"VisibilityTimeout": 0} for receipt in receipts]
            client.change_message_visibility_batch(QueueUrl=queue, Entries=entries)
            return
        if any(url.startswith(self._prefix_url) for m in messages for url in created_urls(m["Body"])):
            self._news.set()
        client.delete_message_batch(QueueUrl=queue, Entries=receipts)


def created_urls(body: str) -> Iterator[str]:
    """From a message of S3 itself, of SNS or of EventBridge. Anything else, such as a test event, has none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = json.loads(body)
        if event.get("Type") == "Notification":
            event = json.loads(event["Message"])
        made = [r["s3"] for r in event.get("Records", ()) if "ObjectCreated" in r.get("eventName", "")]
        if event.get("detail-type") == "Object Created":
            made.append(event["detail"])
        for each in made:
            yield f"s3://{each['bucket']['name']}/{unquote_plus(each['object']['key'])}"


def check_queue(s3: S3Settings) -> None:
    try:
        _client(s3, None).get_queue_attributes(QueueUrl=s3.queue_url, AttributeNames=["QueueArn"])
    except (BotoCoreError, ClientError, ValueError) as error:
        raise _explained(error) from None


def _client(s3: S3Settings, session: boto3.Session | None) -> Any:
    """The queue's own address names its server, and its region."""
    found = re.match(r"(https?://(?:sqs\.([a-z0-9-]+)\.)?[^/]+)/", s3.queue_url or "")
    if not found:
        raise ValueError("not a queue's address")
    config = Config(
        connect_timeout=5, read_timeout=_LONG_POLL_SECONDS + 10, retries={"total_max_attempts": 2}
    )
    return (session or boto3.Session()).client(
        "sqs", endpoint_url=found[1], region_name=found[2] or s3.region, config=config
    )


def _explained(error: Exception) -> ServiceError:
    cause = error.response["Error"].get("Code") if isinstance(error, ClientError) else type(error).__name__
    return ServiceError(
        f"Cannot read the queue of bucket events ({cause}), so the watcher polls. Check s3.queue_url, and "
        "grant sqs:ReceiveMessage, DeleteMessage, ChangeMessageVisibility and GetQueueAttributes."
    )
