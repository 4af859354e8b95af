import json
import random
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from feedgate.actions import contracts, doctor, ingest, overview
from feedgate.actions.dispatch import by_hand, queries
from feedgate.actions.dispatch.channel import send_now
from feedgate.actions.dispatch.round import SENDS_A_MINUTE
from feedgate.actions.tick import tick
from feedgate.contracts.model import Column, Contract
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from feedgate.demo import fill
from feedgate.mapping.dispatch_input import form_of, read_schema_json
from feedgate.services import github as client
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, VIEWER, Desk
from tests.support.github import WORKFLOW, github_server
from tests.support.waiting import wait_for

FIRST, WIDER = "sku,customer_name\nK1,Zebedee\n", "sku,customer_name,qty\nK2,Yolanda,4\n"


@pytest.fixture
def github(request):
    with github_server(enterprise=getattr(request, "param", False)) as running:
        yield running


@pytest.fixture
def gate(tmp_path, github):
    """On the store of `desk`, which knows no GitHub."""
    return Desk(Settings(store=str(tmp_path / "store"), github=github.settings()))


def later(desk, **span):
    tick(replace(desk.workspace, now=lambda: datetime.now(UTC) + timedelta(**span)), SYSTEM)


def dispatches(desk):
    return queries.list_dispatches(desk.workspace, VIEWER)


def states(desk):
    return [dispatch.state for dispatch in dispatches(desk)]


@pytest.mark.parametrize("github", [False, True], indirect=True, ids=["github.com", "enterprise"])
def test_a_new_schema_goes_out_at_once_and_is_followed_to_its_pull_request(gate, github):
    delivery = gate.daily(1, FIRST)
    [inputs], [dispatch] = github.dispatched, dispatches(gate)
    assert inputs == {
        "source_system": "crm",
        "table_name": "orders",
        "schema_json": inputs["schema_json"],
        "s3_file_path": delivery.key,
    }
    assert (github.schemas[0]["correlation_id"], dispatch.state) == (dispatch.id, "sent")
    assert "Zebedee" not in inputs["schema_json"]
    github.runs[0]["status"] = "in_progress"
    later(gate, minutes=1)
    assert states(gate) == ["running"]
    github.finish(branch="feedgate/crm.orders")
    later(gate, minutes=2)
    [dispatch] = dispatches(gate)
    assert (dispatch.state, dispatch.progress.run_url, dispatch.progress.pull_url) == (
        "succeeded",
        github.runs[0]["html_url"],
        github.pulls[0]["html_url"],
    )
    github.requests.clear()
    later(gate, hours=1)
    assert github.requests == []


def test_only_a_change_of_schema_is_dispatched(gate, github):
    gate.daily(1, FIRST)
    gate.deliver("crm_orders_20260101 (1).csv", FIRST)
    gate.daily(2, "Customer Name,SKU\nAda,K2\n")
    assert gate.daily(3, "sku\nK3\n").status == "failed"
    gate.edit(owner="Finance")
    gate.edit_column("sku", description="The article")
    gate.daily(4, WIDER)
    gate.edit_column("qty", type="decimal")
    later(gate, seconds=1)
    assert [schema["contract_version"] for schema in github.schemas] == [1, 4, 5]


def test_a_feed_can_choose_every_file_or_never(gate, github):
    gate.daily(1, FIRST)
    gate.policy(dispatch="every_file")
    sent = [gate.daily(2, "sku,customer_name\nK2,Ada\n"), gate.daily(3, WIDER)]
    gate.deliver("crm_orders_20260103 (1).csv", WIDER)
    gate.accept(held := gate.daily(4, "sku,customer_name\nK4,Bo\n"))
    gate.policy(dispatch="never")
    gate.daily(5, "sku,customer_name,note\nK5,Cy,x\n")
    later(gate, seconds=1)
    assert [schema["delivery_id"] for schema in github.schemas[1:]] == [d.id for d in (*sent, held)]


def test_one_accepted_rename_owes_one_dispatch_through_an_outage(gate, github):
    gate.deliver("crm_orders_20240101.csv", FIRST)
    github.outage = 503, "", {}
    for number in range(400):
        day = datetime(2024, 1, 2, tzinfo=UTC) + timedelta(days=number)
        text = (
            f"sku,client_name\nK{number},Zebedee\n"
            if number < 390
            else f'sku,customer_name\nK1,A\nK{number},"Cut'
        )
        gate.land(f"crm_orders_{day:%Y%m%d}.csv", text)
    gate.ingest()
    renamed, cut_off = sorted(overview.failure_groups(gate.workspace, STEWARD), key=lambda g: -len(g.ids))
    report = gate.accept(gate.state().deliveries[renamed.ids[0]], renames={"customer_name": "client_name"})
    assert (report.counts()["passed"], len(cut_off.ids), len(gate.state().held())) == (390, 10, 10)
    [waiting] = [dispatch for dispatch in dispatches(gate) if dispatch.state == "waiting"]
    assert ("503" in waiting.envelope.error, waiting.next_try is None) == (True, False)
    assert queries.stuck_dispatches(gate.workspace, VIEWER) == []
    later(gate, minutes=20)
    after_long = replace(gate.workspace, now=lambda: datetime.now(UTC) + timedelta(minutes=20))
    assert [[d.id for d in group] for group in queries.stuck_dispatches(after_long, VIEWER)] == [[waiting.id]]
    github.outage = None
    later(gate, hours=2)
    assert [schema["contract_version"] for schema in github.schemas] == [1, 2]
    assert github.dispatched[1]["s3_file_path"].startswith("processed/")
    released = gate.state().deliveries[renamed.ids[200]]
    assert [d.id for d in queries.dispatches_of_file(gate.workspace, VIEWER, gate.state(), released)] == [
        waiting.id
    ]


def test_a_refusal_is_a_fault_of_the_settings_and_heals_when_they_are_mended(gate, github):
    github.workflow = WORKFLOW.replace("      s3_file_path:", "      path:")
    assert gate.daily(1, FIRST).status == "passed"
    [[dispatch]] = queries.stuck_dispatches(gate.workspace, VIEWER)
    assert (dispatch.state, "must declare" in dispatch.envelope.error) == ("refused", True)
    github.workflow = WORKFLOW
    by_hand.try_now(gate.workspace, STEWARD, dispatch.id)
    send_now(gate.workspace)
    assert states(gate) == ["sent"]
    assert [method for method, _ in github.requests] == ["POST", "POST"]


@pytest.mark.parametrize("failure", ["time-out", "502", "crash"])
def test_a_run_that_started_unanswered_is_found_and_not_started_again(gate, github, monkeypatch, failure):
    released = threading.Event()
    with monkeypatch.context() as patch:
        if failure == "time-out":
            patch.setattr(client, "TIMEOUT", (30, 0.2))
            github.after_start = lambda: released.wait(60) and None
        elif failure == "502":
            github.after_start = lambda: (502, "", {})
        else:
            patch.setattr("feedgate.outbox.box.Outbox._save", lambda *_: None)
        gate.daily(1, FIRST)
    released.set()
    wait_for(lambda: github.runs, "the run")
    assert states(gate) == ["waiting"]
    github.outage = 401, {"message": "Bad credentials"}, {}  # A search that fails settles nothing.
    later(gate, minutes=2)
    github.outage = None
    later(gate, minutes=10)
    assert (len(github.dispatched), dispatches(gate)[0].progress.run_id) == (1, github.runs[0]["id"])


def test_nothing_is_asked_while_github_throttles(gate, github):
    github.outage = 403, {"message": "Slow down"}, {"Retry-After": "600"}
    gate.daily(1, FIRST)
    github.outage = None
    gate.daily(2, WIDER)
    later(gate, minutes=9)
    assert (len(github.requests), states(gate)) == (1, ["waiting", "waiting"])
    later(gate, minutes=15)
    assert [schema["contract_version"] for schema in github.schemas] == [1, 2]


def test_a_backlog_goes_out_at_a_pace_that_github_allows(gate, github):
    gate.daily(1, FIRST)
    for _ in range(SENDS_A_MINUTE + 2):
        by_hand.send(gate.workspace, STEWARD, by_hand.preview(gate.workspace, STEWARD, FEED))
    send_now(gate.workspace)
    assert len(github.dispatched) == 1 + SENDS_A_MINUTE
    later(gate, minutes=2)
    assert len(github.dispatched) == 3 + SENDS_A_MINUTE


@pytest.mark.parametrize("has_ticked", [True, False])
def test_setting_github_up_later_brings_no_flood(desk, gate, github, has_ticked):
    desk.daily(1, FIRST)
    if has_ticked:
        later(desk, seconds=0)
    with pytest.raises(InvalidRequestError, match="not set up"):
        by_hand.send(desk.workspace, STEWARD, by_hand.preview(desk.workspace, VIEWER, FEED))
    later(gate, seconds=0)
    assert (github.requests, states(gate)) == ([], ["not_sent"])


def test_a_process_without_the_token_owes_for_one_that_has_it(desk, gate, github):
    later(gate, seconds=0)
    desk.daily(1, FIRST)
    by_hand.send(desk.workspace, STEWARD, by_hand.preview(desk.workspace, STEWARD, FEED))
    later(desk, seconds=0)
    later(gate, minutes=1)
    assert len(github.dispatched) == 2


def test_a_repository_without_a_token_keeps_what_is_owed(tmp_path, gate, github):
    half = Desk(Settings(store=str(tmp_path / "store"), github=github.settings(token=None)))
    half.daily(1, FIRST)
    later(half, seconds=0)
    assert (states(half), "TOKEN" in dispatches(half)[0].envelope.error) == (["refused"], True)
    later(gate, minutes=1)
    assert len(github.dispatched) == 1


def test_the_doctor_checks_github_where_it_has_the_token_and_says_so_where_it_has_not(desk, gate, github):
    def finding(settings):
        return doctor.examine(settings, VIEWER)["GitHub"]

    half = desk.workspace.settings.model_copy(update={"github": github.settings(token=None)})
    assert finding(desk.workspace.settings).state == "off"
    later(Desk(half), seconds=0)
    assert finding(half).state == "failed"
    later(gate, seconds=0)
    assert "not checked here" in finding(half).message
    assert (finding(gate.workspace.settings).state, github.dispatched) == ("ok", [])


def test_by_hand_sends_exactly_the_preview_once_and_only_for_a_steward(gate, github):
    first, _ = gate.daily(1, FIRST), gate.daily(2, WIDER)
    preview = by_hand.preview(gate.workspace, VIEWER, FEED, first.id)
    assert "qty" in preview.files()["models/staging/crm/stg_crm__orders.sql"]
    for outsider in (VIEWER, Actor("other", Role.STEWARD, ("till.*",))):
        with pytest.raises(NotAllowedError):
            by_hand.send(gate.workspace, outsider, preview)
    assert queries.list_dispatches(gate.workspace, outsider) == []
    for _ in range(2):
        by_hand.send(gate.workspace, STEWARD, preview)
        send_now(gate.workspace)
    assert (github.dispatched[2:], preview.inputs["s3_file_path"]) == ([preview.inputs], first.key)
    assert len(gate.keys("_feedgate/journal/")) == 1


def test_a_cancelled_dispatch_never_goes_and_a_sent_one_cannot_be_cancelled(gate, github):
    gate.daily(1, FIRST)
    github.outage = 503, "", {}
    gate.daily(2, WIDER)
    waiting, sent = dispatches(gate)
    by_hand.cancel(gate.workspace, STEWARD, waiting.id)
    with pytest.raises(InvalidRequestError, match="has gone out"):
        by_hand.cancel(gate.workspace, STEWARD, sent.id)
    github.outage = None
    later(gate, hours=2)
    assert (len(github.dispatched), states(gate)) == (1, ["cancelled", "sent"])


def test_a_failed_run_needs_a_person_and_one_that_gave_way_does_not(gate, github):
    gate.daily(1, FIRST)
    gate.daily(2, WIDER)
    github.finish("cancelled", run=0)
    github.finish("failure")
    later(gate, minutes=1)
    [[failed]] = queries.stuck_dispatches(gate.workspace, VIEWER)
    by_hand.send(gate.workspace, STEWARD, by_hand.preview(gate.workspace, STEWARD, FEED), again=failed.id)
    send_now(gate.workspace)
    assert (queries.stuck_dispatches(gate.workspace, VIEWER), states(gate)) == (
        [],
        ["sent", "failed", "cancelled"],
    )
    recent = queries.dispatches_since(gate.workspace, VIEWER, datetime.now(UTC) - timedelta(hours=1))
    assert sorted(dispatch.state for dispatch in recent) == ["cancelled", "failed", "sent"]
    assert queries.dispatches_since(gate.workspace, VIEWER, datetime.now(UTC) + timedelta(hours=1)) == []


@pytest.mark.parametrize("github", [True], indirect=True)
def test_a_run_that_cannot_be_found_is_not_looked_for_for_ever(gate, github):
    github.workflow = WORKFLOW.replace("run-name:", "x-name:")
    gate.daily(1, FIRST)
    later(gate, hours=1)
    [dispatch] = dispatches(gate)
    assert (dispatch.state, dispatch.envelope.is_closed, "run-name" in dispatch.progress.note) == (
        "sent",
        True,
        True,
    )


@pytest.mark.parametrize(("width", "form"), [(3, "full"), (400, "compact"), (1500, "reference")])
def test_a_schema_of_any_width_arrives_whole_even_before_its_first_file(gate, github, width, form):
    chance = random.Random(0)
    columns = [
        Column(key=f"c{n}", name=f"c{n}", description=chance.randbytes(40).hex()) for n in range(width)
    ]
    contracts.save_contract(
        gate.workspace, STEWARD, Contract(feed=FEED, version=0, columns=columns), "Imported"
    )
    send_now(gate.workspace)
    sent = github.dispatched[0]["schema_json"]
    document = read_schema_json(sent, lambda location: Path(location).read_text())
    assert (form_of(sent), len(document["columns"])) == (form, width)
    assert json.loads(sent)["correlation_id"] == dispatches(gate)[0].id


def test_sample_data_is_never_dispatched(gate, github, monkeypatch):
    monkeypatch.setattr(fill, "DAYS", 2)
    monkeypatch.setattr(fill, "load_sample", lambda *_: None)  # Two days confirm no contract.
    assert fill.fill(gate.workspace)
    later(gate, seconds=0)
    assert (github.requests, set(states(gate))) == ([], {"not_sent"})


def test_a_hanging_github_delays_no_file(gate, github):
    gate.daily(1, FIRST)
    by_hand.send(gate.workspace, STEWARD, by_hand.preview(gate.workspace, STEWARD, FEED))
    released, stop = threading.Event(), threading.Event()
    github.after_start = lambda: released.wait(120) and None
    watcher = threading.Thread(target=ingest.watch, args=(gate.workspace, SYSTEM, stop))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "TIMEOUT", (30, 200))
        watcher.start()
        try:
            wait_for(lambda: len(github.dispatched) == 2, "the request that hangs")
            gate.land("crm_orders_20260102.csv", WIDER)
            assert wait_for(lambda: len(gate.state().live()) == 2, "the next file", timeout=60)
        finally:
            released.set()
            stop.set()
            watcher.join()
