from datetime import timedelta

import pytest
from pydantic import ValidationError

from feedgate.actions import (
    accepting,
    alerts,
    audit,
    contents,
    contracts,
    decisions,
    failures,
    feeds,
    files,
    overview,
)
from feedgate.actions.reprocess import Target
from feedgate.actions.reprocess_runs import request_reprocess
from feedgate.core.access import AccessSettings, Grant
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import EditConflictError, InvalidRequestError, NotAllowedError, NotFoundError
from feedgate.ledger.journal import Deed, record_deed
from tests.support.desk import FEED, STEWARD, VIEWER

GOOD, RENAMED = "sku,qty\nK1,4\n", "sku,quantity\nK2,5\n"
OTHER_STEWARD = Actor("second steward", Role.STEWARD)
ERP_STEWARD = Actor("erp steward", Role.STEWARD, feeds=("erp.*",))


def recent(desk, actor):
    now = desk.workspace.now()
    return audit.trail(desk.workspace, actor, now - timedelta(days=1), now + timedelta(days=1))


def test_grants_give_the_highest_role_for_its_own_feeds():
    access = AccessSettings(
        grants=(
            Grant(role="viewer", users=("*@example.com",)),
            Grant(role="steward", groups=("erp",), feeds=("erp.*",)),
        )
    )
    actor = access.actor_for("User1@Example.com", ["erp"])
    assert [actor.can(Role.STEWARD, "erp.stock"), actor.can(Role.STEWARD, FEED), actor.covers(FEED)] == [
        True,
        False,
        True,
    ]
    assert access.actor_for("user2@example.com", []).role == Role.VIEWER
    for stranger in ("user@example.com.invalid", "system"):
        with pytest.raises(NotAllowedError):
            access.actor_for(stranger, ["erp"] * (stranger == "system"))
    with pytest.raises(ValidationError):
        Grant(role="admin", users=("a",), feeds=("erp.*",))


def test_a_limited_steward_sees_nothing_of_other_feeds(desk):
    desk.daily(1, GOOD)
    held, own = desk.daily(2, RENAMED), desk.deliver("erp_stock.csv", "part,count\nP1,4\n")
    decisions.comment(desk.workspace, STEWARD, FEED, [held.id], "Asked them")
    record_deed(desk.store, Deed(by=desk.workspace.author(STEWARD), action="Started a DAG", subject="export"))
    mine = desk.workspace, ERP_STEWARD
    assert [row.id for row in files.list_files(*mine, files.FileFilter())] == [own.id]
    assert (
        [summary.contract.feed for summary in feeds.summaries(*mine)]
        == files.feeds_with_files(*mine)
        == ["erp.stock"]
    )
    assert overview.failure_groups(*mine) == recent(desk, ERP_STEWARD) == []
    assert overview.figures_of_day(*mine, overview.today(desk.workspace)).passed == 1
    with pytest.raises(NotFoundError):
        files.find_file(*mine, held.id)


def test_no_name_test_refusal_or_alarm_tells_a_limited_steward_of_other_feeds(desk):
    desk.daily(1, GOOD)
    desk.edit(patterns=("export/*.csv",))
    mine = desk.workspace, ERP_STEWARD
    assert feeds.try_name(desk.workspace, VIEWER, "export/a.csv").feed == FEED
    assert feeds.try_name(*mine, "export/a.csv").feed == "a feed that you cannot see"
    assert feeds.try_name(*mine, "erp_stock.csv").feed == "erp.stock"
    with pytest.raises(NotAllowedError, match="does not cover that feed"):
        contents.upload(*mine, "a.csv", GOOD.encode(), "export")
    assert (len(alerts.alarm_states(desk.workspace, VIEWER)), alerts.alarm_states(*mine)) == (3, {})


@pytest.mark.parametrize(
    "actor", [VIEWER, ERP_STEWARD, Actor("also looks", Role.STEWARD, ("erp.*",), ("*",))]
)
def test_no_action_changes_a_feed_for_someone_without_its_role(desk, actor):
    passed, held = desk.daily(1, GOOD), desk.daily(2, RENAMED)
    row, contract = files.find_file(desk.workspace, STEWARD, held.id), desk.state().contract
    proposal, stored = accepting.propose(desk.workspace, STEWARD, FEED, held.id), desk.keys("")
    for action, *arguments in (
        (accepting.accept, proposal),
        (contracts.save_contract, contract.but(owner="me"), ""),
        (contracts.confirm_contract, FEED, "increments"),
        (contracts.set_retired, FEED, True, ""),
        (contracts.decline, FEED, ""),
        (decisions.withdraw, FEED, passed.id, "why"),
        (decisions.dismiss, FEED, [held.id], "why"),
        (decisions.reject, FEED, [held.id], "note"),
        (decisions.reassign, FEED, [held.id], "erp.stock"),
        (decisions.retry_now, FEED, [held.id]),
        (request_reprocess, [Target.of(FEED, held)]),
        (contents.upload, "crm_orders.csv", b"a\n1\n"),
        (contents.download, row),
        (contents.reveal, row),
    ):
        with pytest.raises(NotAllowedError):
            action(desk.workspace, actor, *arguments)
    assert desk.keys("") == stored


def test_a_limited_steward_cannot_draw_in_other_feeds_files_with_a_pattern(desk):
    desk.deliver("erp_stock.csv", GOOD)
    with pytest.raises(NotAllowedError, match="pattern"):
        contracts.save_contract(
            desk.workspace, ERP_STEWARD, desk.state("erp.stock").contract.but(patterns=("crm*",)), ""
        )


def test_a_breaking_change_can_need_a_second_person(desk):
    desk.daily(1, GOOD)
    desk.policy(second_approval=True)
    assert desk.daily(2, "sku,qty,depot\nK1,4.5,north\n").is_live
    held = desk.daily(3, "sku,quantity,depot\nK2,5,north\n")
    for _ in range(2):  # Asking twice is not two people.
        assert desk.accept(held).results == ()
    with pytest.raises(NotAllowedError, match="someone else"):
        contracts.approve(desk.workspace, STEWARD, desk.state())
    with pytest.raises(EditConflictError, match="waits for approval"):
        contracts.save_contract(desk.workspace, OTHER_STEWARD, desk.state().contract.but(columns=()), "")
    assert not desk.edit(owner="Finance").awaits_approval

    desk.reprocess(contracts.approve(desk.workspace, OTHER_STEWARD, desk.state()).to_reprocess)
    state = desk.state()
    assert (state.versions[-1].proposed_by, state.versions[-1].by.actor) == ("steward", "second steward")
    assert (desk.now(held).is_live, state.proposal, state.contract.owner) == (True, None, "Finance")


def test_approving_a_change_that_was_replaced_leaves_the_new_one_waiting(desk):
    desk.daily(1, GOOD)
    desk.policy(second_approval=True)
    desk.edit_column("qty", name="count")
    seen = desk.state()
    desk.edit_column("qty", name="quantity")
    with pytest.raises(InvalidRequestError, match="replaced meanwhile"):
        contracts.approve(desk.workspace, OTHER_STEWARD, seen)
    contracts.approve(desk.workspace, OTHER_STEWARD, desk.again().state())
    assert desk.state().contract.column("qty").name == "quantity"


def test_one_person_cannot_turn_second_approval_off(desk):
    desk.daily(1, GOOD)
    desk.policy(second_approval=True)
    assert desk.policy(second_approval=False).awaits_approval
    contracts.decline(desk.workspace, OTHER_STEWARD, FEED, "It stays")
    assert (desk.state().contract.policy.second_approval, desk.state().proposal) == (True, None)


def test_the_trail_has_who_why_before_and_after_and_exports_as_text(desk):
    passed, held = desk.daily(1, GOOD), desk.daily(2, RENAMED)
    desk.accept(held)
    decisions.withdraw(desk.workspace, OTHER_STEWARD, FEED, passed.id, "=HYPERLINK(A1)")
    row = files.find_file(desk.workspace, STEWARD, passed.id)
    contents.download(desk.workspace, STEWARD, row)
    contents.reveal(desk.workspace, STEWARD, row)
    contents.upload(desk.workspace, STEWARD, "crm_orders.csv", b"a\n1\n")
    record_deed(desk.store, Deed(by=desk.workspace.author(STEWARD), action="Started a DAG", subject="export"))
    first, second = "crm_orders_20260101.csv", "crm_orders_20260102.csv"
    trail = recent(desk, VIEWER)
    assert [audit.cells_of(deed) for deed in trail[:7]] == [
        ("steward", "Started a DAG", "", "export", "", "", ""),
        ("steward", "Uploaded", FEED, "crm_orders.csv", "", "", ""),
        ("steward", "Sensitive values revealed", FEED, first, "", "", ""),
        ("steward", "Downloaded", FEED, first, "", "", ""),
        ("second steward", "Withdrawn", FEED, first, "=HYPERLINK(A1)", "passed", "withdrawn"),
        ("steward", "Reprocessed", FEED, second, "", "1 failed", "1 passed"),
        (
            "steward",
            "Changed the contract",
            FEED,
            second,
            "Accepted",
            "version 1",
            "version 2: Renamed qty to quantity",
        ),
    ]
    assert ",\u2060=HYPERLINK(A1)," in audit.as_csv(trail).decode()


def test_the_trail_has_who_took_a_failed_run_off_the_overview(desk):
    failures.record_run_failure(desk.workspace, SYSTEM, "export", "run", "task", "It broke")
    failures.acknowledge_run_failure(desk.workspace, STEWARD, "export")
    assert [audit.cells_of(deed)[:4] for deed in recent(desk, VIEWER)] == [
        ("steward", "Marked a failed run as seen", "", "export")
    ]


def test_the_trail_has_an_upload_that_a_worker_took_at_once(desk, monkeypatch):
    swap = desk.store.swap

    def swap_and_ingest(key, data, tag):
        written = swap(key, data, tag)
        if key.startswith("incoming/"):
            desk.put(key, data)
            desk.ingest()
        return written

    monkeypatch.setattr(desk.store, "swap", swap_and_ingest)
    contents.upload(desk.workspace, STEWARD, "crm_orders.csv", GOOD.encode())
    assert desk.keys("incoming/") == []
    assert [(deed.action, deed.subject) for deed in recent(desk, VIEWER)] == [("Uploaded", "crm_orders.csv")]
