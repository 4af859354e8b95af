import socket
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from botocore.awsrequest import AWSResponse

from feedgate.actions import contents
from feedgate.actions.files import find_file
from feedgate.actions.reprocess import Target, reprocess
from feedgate.actions.workspace import open_workspace
from feedgate.core.errors import FeedgateError
from feedgate.settings import AirflowSettings, S3Settings, Settings
from feedgate.store import s3
from feedgate.store.protocol import ArchivedError, StoreError
from tests.support.desk import FEED, STEWARD, Desk, s3_settings
from tests.support.faults import Death, assert_sound, next_run
from tests.support.servers import free_ports

MIB = 1024**2


def refusal(settings):
    with pytest.raises(StoreError) as raised:
        open_workspace(settings)
    return str(raised.value)


def before_each(desk, operation, hook):
    desk.store._client.meta.events.register(
        f"provide-client-params.s3.{operation}", lambda params, **_: hook(params)
    )


def keep_versions(desk):
    desk.store._client.put_bucket_versioning(
        Bucket=desk.store._bucket, VersioningConfiguration={"Status": "Enabled"}
    )


def test_a_missing_bucket_is_one_sentence(seaweedfs):
    message = refusal(Settings(store="s3://no-such-bucket", s3=S3Settings(endpoint_url=seaweedfs)))
    assert message == "The bucket no-such-bucket does not exist; create it, or correct the store setting."


def test_wrong_credentials_are_one_sentence(seaweedfs, monkeypatch):
    settings = s3_settings(seaweedfs)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert refusal(settings).startswith("S3 rejected the AWS credentials; check AWS_ACCESS_KEY_ID")


def test_a_server_that_is_down_is_one_sentence():
    [port] = free_ports(1)
    message = refusal(Settings(store="s3://bucket", s3=S3Settings(endpoint_url=f"http://127.0.0.1:{port}")))
    assert message.startswith(f"Could not reach S3 at 127.0.0.1:{port}")


def test_a_large_file_moves_by_multipart_copy_before_its_source_goes(seaweedfs, monkeypatch):
    monkeypatch.setattr(s3, "LARGEST_SINGLE_COPY", 8 * MIB)
    monkeypatch.setattr(s3, "COPY_PART_BYTES", 5 * MIB)
    desk, calls = Desk(s3_settings(seaweedfs)), []
    content = b"sku,note\n" + b"".join(b"K%d,%s\n" % (number, b"x" * 1000) for number in range(11_000))
    desk.land("crm_orders.csv", content)
    desk.store.check_safe_moves()  # It makes a small copy of its own.
    for operation in ("CopyObject", "UploadPartCopy", "HeadObject", "DeleteObject"):
        before_each(desk, operation, lambda params, name=operation: calls.append((name, params["Key"])))
    assert desk.ingest().counts()["passed"] == 1
    destination = "gate/processed/crm_orders.csv"
    assert not any(name == "CopyObject" for name, _ in calls)
    assert calls.count(("UploadPartCopy", destination)) == 3
    assert ("HeadObject", destination) in calls[
        calls.index(("UploadPartCopy", destination)) : calls.index(
            ("DeleteObject", "gate/incoming/crm_orders.csv")
        )
    ]
    assert desk.bytes_at("processed/crm_orders.csv") == content

    moved = desk.store.stat("processed/crm_orders.csv")  # Now an object that was written in parts.
    desk.store.copy(moved, "failed/crm_orders.csv")
    desk.store.finish_move(moved, "failed/crm_orders.csv")
    assert (desk.keys("processed/"), desk.bytes_at("failed/crm_orders.csv")) == ([], content)


def test_six_gibibytes_are_copied_in_parts_that_cover_them(moto_s3):
    desk, size, ranges = Desk(s3_settings(moto_s3)), 6 * 1024 * MIB, []
    desk.land("crm_orders.csv", "sku,qty\nK1,4\n")

    def report_the_size(parsed, **_):
        parsed["ContentLength"] = size

    def keep_one_part(params):  # Each part got all of the few real bytes.
        del params["MultipartUpload"]["Parts"][1:]

    desk.store._client.meta.events.register("after-call.s3.HeadObject", report_the_size)
    before_each(desk, "CopyObject", lambda _: pytest.fail("S3 refuses to copy over 5 GB in one call"))
    before_each(desk, "UploadPartCopy", lambda params: ranges.append(params.pop("CopySourceRange")))
    before_each(desk, "CompleteMultipartUpload", keep_one_part)
    assert desk.store.copy(desk.store.stat("incoming/crm_orders.csv"), "processed/a.csv").size == size
    assert set(ranges) == {f"bytes={at}-{at + 512 * MIB - 1}" for at in range(0, size, 512 * MIB)}


def test_a_server_that_ignores_conditional_deletes_moves_nothing_until_that_is_safe_or_accepted(minio):
    for remedy in ("versioning", "setting"):
        settings = s3_settings(minio)
        desk = Desk(settings)
        desk.land("crm_orders.csv", "sku,qty\nK1,4\n")
        with pytest.raises(StoreError, match="ignores conditional deletes"):
            desk.ingest()
        assert desk.keys("") == ["incoming/crm_orders.csv"]

        if remedy == "versioning":
            keep_versions(desk)
        else:
            desk = Desk(settings.model_copy(update={"s3": settings.s3.but(accept_delete_race=True)}))
        assert desk.ingest().counts()["passed"] == 1
        assert_sound(desk, [b"sku,qty\nK1,4\n"])


@pytest.mark.parametrize("server", ["seaweedfs", "minio", "moto_s3"])
def test_after_the_probe_a_copy_overwrites_on_no_server(server, request):
    settings = s3_settings(request.getfixturevalue(server))
    store = Desk(settings.model_copy(update={"s3": settings.s3.but(accept_delete_race=True)})).store
    store.check_safe_moves()
    store.write("source", b"new")
    store.write("taken", b"old")
    assert store.copy(store.stat("source"), "taken") is None
    assert store.read("taken").data == b"old"


def test_one_more_file_in_a_batch_costs_four_requests(seaweedfs):
    settings = s3_settings(seaweedfs)
    desk = Desk(settings.model_copy(update={"airflow": AirflowSettings(url="http://127.0.0.1:1")}))
    calls, costs = [], []
    desk.daily(1, "sku,qty\nK1,4\n")
    before_each(desk, "*", calls.append)
    for days in (range(2, 10), range(10, 19)):
        for day in days:
            desk.land(f"crm_orders_202601{day:02}.csv", f"sku,qty\nK{day},4\n")
        calls.clear()
        assert desk.ingest().counts()["passed"] == len(days)
        costs.append(len(calls))
    assert costs[1] - costs[0] == 4


def test_many_keys_are_looked_up_rightly_among_more_than_one_listing_holds(seaweedfs, monkeypatch):
    monkeypatch.setattr(s3, "_LISTED_FOR_A_LOOK", 1)
    store, keys = Desk(s3_settings(seaweedfs)).store, [f"a{number:02}" for number in range(12)]
    for key in keys:
        store.write(key, b"x")
    assert store.stat_all([*keys[4:], "a99"]) == {key: store.stat(key) for key in keys[4:]}


@pytest.mark.parametrize("server", ["seaweedfs", "moto_s3"])
def test_a_file_sent_again_just_before_its_batch_is_removed_stays(server, request):
    desk = Desk(s3_settings(request.getfixturevalue(server)))
    desk.store.check_safe_moves()
    for name in "ab":
        desk.land(name, "old")
    sources = {f"processed/{info.key}": info for info in desk.store.list("incoming/")}
    for operation in ("DeleteObjects", "DeleteObject"):
        before_each(desk, operation, lambda _: desk.land("a", "new"))
    desk.store.finish_moves(sources)
    assert desk.keys("incoming/") == ["incoming/a"]


@pytest.mark.parametrize("operation", ["write", "swap"])
def test_a_writer_that_dies_between_its_headers_and_its_body_leaves_no_empty_object(seaweedfs, operation):
    desk = Desk(s3_settings(seaweedfs))

    def send_only_the_headers(request, **_):
        with closing(HTTPConnection(urlsplit(request.url).netloc)) as connection:
            connection.request("PUT", urlsplit(request.url).path, headers=dict(request.headers))
            connection.sock.shutdown(socket.SHUT_WR)
            connection.sock.recv(1)  # The server has made up its mind.
        raise Death

    desk.store._client.meta.events.register("before-send.s3.PutObject", send_only_the_headers)
    with pytest.raises(Death):
        desk.store.write("entry", b"{}") if operation == "write" else desk.store.swap("entry", b"{}", None)
    assert desk.store.stat("entry") is None


def test_a_versioned_bucket_works_like_any_other(seaweedfs):
    desk = Desk(s3_settings(seaweedfs))
    keep_versions(desk)
    contents = [b"sku,qty\nK1,4\n", b"sku,quantity\nK2,5\n", b"sku,qty\nK3,6\n"]
    deliveries = [desk.deliver("crm_orders.csv", content) for content in contents]
    desk.accept(deliveries[1])
    assert desk.clean("sum(qty)") == [(15,)]
    assert_sound(desk, contents)


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [(503, "SlowDown", "S3 is busy"), (400, "ExpiredToken", "credentials have expired")],
)
def test_a_refusal_in_the_middle_of_a_move_is_said_plainly_and_loses_nothing(
    moto_s3, monkeypatch, status, code, words
):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    desk = Desk(s3_settings(moto_s3))
    desk.land("crm_orders.csv", "sku,qty\nK1,4\n")

    def refuse_the_destination(request, **_):
        body = SimpleNamespace(stream=lambda: [f"<Error><Code>{code}</Code></Error>".encode()])
        return AWSResponse(request.url, status, {}, body) if "/processed/" in request.url else None

    desk.store._client.meta.events.register("before-send.s3.CopyObject", refuse_the_destination)
    with pytest.raises(FeedgateError, match=words):
        desk.ingest()
    assert desk.keys("incoming/") == ["incoming/crm_orders.csv"]
    next_run(desk)
    assert_sound(desk.again(), [b"sku,qty\nK1,4\n"])


def test_an_archived_file_keeps_its_profile_and_asks_to_be_restored(moto_s3):
    desk = Desk(s3_settings(moto_s3))
    delivery = desk.deliver("crm_orders.csv", "sku,qty\nK1,4\n")
    desk.store._client.put_object(
        **desk.store._at(delivery.key), Body=b"sku,qty\nK1,4\n", StorageClass="GLACIER"
    )
    desk.workspace.index.refresh()
    row = find_file(desk.workspace, STEWARD, delivery.id)
    assert row.archived
    assert [c.name for c in contents.recorded_findings(desk.workspace, STEWARD, row).profile.columns] == [
        "sku",
        "qty",
    ]
    with pytest.raises(ArchivedError):
        contents.preview(desk.workspace, STEWARD, row)
    [result] = reprocess(desk.workspace, STEWARD, [Target.of(FEED, delivery)]).results
    assert (result.outcome, result.will_retry) == ("fault", False)
    assert "needs restoring" in result.message
    assert desk.clean() == [("K1", 4)]
