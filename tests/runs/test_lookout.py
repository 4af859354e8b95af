"""When a watcher looks."""

import json
import threading
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import boto3
import pytest

from feedgate.actions.ingest import watch
from feedgate.core.actor import SYSTEM
from feedgate.intake import lookout
from feedgate.intake.lookout import Lookout
from feedgate.services.sqs import created_urls
from feedgate.settings import AirflowSettings
from feedgate.store.s3 import S3Store
from tests.support.deliveries import deliver, wait_until_in
from tests.support.desk import Desk, s3_settings
from tests.support.servers import s3_client
from tests.support.waiting import wait_for

MADE = {"bucket": {"name": "drop"}, "object": {"key": "our+gate/incoming/caf%C3%A9+%2B1.csv"}}
FROM_S3 = {"Records": [{"eventName": "ObjectCreated:Put", "s3": MADE}]}


def looks_in_an_hour(workspace, endpoint):
    store = S3Store(SimpleNamespace(meta=SimpleNamespace(endpoint_url=endpoint)), "drop")
    watcher = Lookout(replace(workspace, store=store))
    return sum(watcher.is_time(nap * watcher.nap) for nap in range(int(3600 / watcher.nap)))


def test_an_idle_watcher_looks_seldom_only_where_amazon_bills_it(desk):
    amazon = "https://s3.eu-west-1.amazonaws.com"
    assert 360 <= looks_in_an_hour(desk.workspace, amazon) <= 370
    assert looks_in_an_hour(desk.workspace, "http://127.0.0.1:9000") == 7200
    eager = desk.workspace.settings.model_copy(update={"airflow": AirflowSettings(watch_seconds=0.5)})
    assert looks_in_an_hour(replace(desk.workspace, settings=eager), amazon) == 7200


@pytest.mark.parametrize(("files", "rest"), [(1, 0.5), (200, 2), (100_000, 5)])
def test_a_watcher_rests_after_starting_a_run_for_many_files(desk, files, rest):
    watcher = Lookout(desk.workspace)
    assert watcher.is_time(0)
    watcher.note_news(files)
    assert next(nap / 2 for nap in range(1, 20) if watcher.is_time(nap / 2)) == rest


@pytest.mark.parametrize(
    "message",
    [
        FROM_S3,
        {"Type": "Notification", "Message": json.dumps(FROM_S3)},
        {"detail-type": "Object Created", "detail": MADE},
    ],
)
def test_keys_in_events_are_decoded(message):
    assert list(created_urls(json.dumps(message))) == ["s3://drop/our gate/incoming/café +1.csv"]


@pytest.mark.parametrize(
    "body",
    ["no json", "[]", '{"Event": "s3:TestEvent"}', json.dumps(FROM_S3).replace("Created:Put", "Removed")],
)
def test_other_messages_are_no_news(body):
    assert list(created_urls(body)) == []


def test_with_a_queue_an_event_takes_the_place_of_polling(moto_s3, monkeypatch):
    monkeypatch.setattr("feedgate.services.sqs._LONG_POLL_SECONDS", 1)
    monkeypatch.setattr(lookout, "QUEUE_SECONDS", 10**6)
    monkeypatch.setattr(lookout, "_SLOWING", 10**9)  # So only an event can bring a second look.
    settings, sqs = s3_settings(moto_s3, "our gate"), boto3.client("sqs", endpoint_url=moto_s3)
    bucket = settings.store.split("/")[2]
    queue = sqs.create_queue(QueueName=bucket)["QueueUrl"]
    arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    s3_client(moto_s3).put_bucket_notification_configuration(
        Bucket=bucket,
        NotificationConfiguration={
            "QueueConfigurations": [{"QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}]
        },
    )
    workspace = Desk(settings.model_copy(update={"s3": settings.s3.but(queue_url=queue)})).workspace
    stop, ticked = threading.Event(), threading.Event()
    monkeypatch.setattr("feedgate.actions.ingest.tick", lambda *_: ticked.set())  # It follows the first look.
    watcher = threading.Thread(target=watch, args=(workspace, SYSTEM, stop))
    watcher.start()
    try:
        assert ticked.wait(60)
        deliver(workspace, "crm orders 20260115.csv")
        assert wait_until_in(workspace, "processed", "crm orders 20260115.csv").last.outcome == "passed"
    finally:
        stop.set()
        watcher.join()


def test_a_queue_that_cannot_be_read_leaves_the_watcher_polling(desk, moto_s3):
    settings = desk.workspace.settings
    settings = settings.model_copy(update={"s3": settings.s3.but(queue_url=f"{moto_s3}/123456789012/none")})
    with closing(Lookout(replace(desk.workspace, settings=settings))) as watcher:
        wait_for(lambda: not watcher._events.is_listening, "the queue to be given up")
        assert all(watcher.is_time(second) for second in range(30))
