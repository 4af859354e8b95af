import json
from unittest.mock import Mock

import pytest

from feedgate.actions import comparing, contracts, decisions, feeds, overview, partners
from feedgate.actions.files import FileFilter, list_files
from feedgate.actions.tick import tick
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import InvalidRequestError
from tests.support.desk import FEED, STEWARD

FIRST, SECOND = "sku,qty\nK1,4\nK2,7\n", "sku,qty\nK1,4\nK2,8\nK3,1\n"


def answer(desk, delivery, choice, **options):
    desk.reprocess(decisions.answer_resend(desk.workspace, STEWARD, FEED, [delivery.id], choice, **options))


def test_replacing_takes_the_earlier_rows_out_and_keeps_their_bytes(any_desk):
    desk = any_desk
    first, second = desk.daily(1, FIRST), desk.daily(1, SECOND)
    assert comparing.row_difference(desk.workspace, STEWARD, FEED, first, second) == comparing.RowDifference(
        1, 1, 2
    )
    answer(desk, second, "replace")
    assert desk.clean() == [("K1", 4), ("K2", 8), ("K3", 1)]
    assert (desk.now(first).standing, desk.bytes_at(first.key)) == ("replaced", FIRST.encode())
    assert desk.now(second).key == "processed/crm_orders_20260101 (2).csv"


def test_adding_keeps_both_and_can_be_remembered(desk):
    desk.daily(1, FIRST)
    answer(desk, desk.daily(1, SECOND), "add", remember=True)
    assert desk.daily(1, "sku,qty\nK9,9\n").is_live
    assert desk.clean("count(*)") == [(6,)]


def test_a_withdrawal_takes_rows_back_and_can_be_undone(any_desk):
    desk = any_desk
    first, second = desk.daily(1, FIRST), desk.daily(2, SECOND)
    decisions.withdraw(desk.workspace, STEWARD, FEED, second.id, "Test data")
    assert desk.clean("count(*)") == [(2,)]
    assert desk.bytes_at(second.key) == SECOND.encode()
    assert json.loads(desk.bytes_at("schemas/crm_orders_schema.json"))["delivery_id"] == first.id
    assert desk.retry(second).standing == "withdrawn"
    decisions.restore(desk.workspace, STEWARD, FEED, second.id)
    assert desk.clean("count(*)") == [(5,)]
    assert [(d.kind, d.by.actor) for d in desk.state().decisions] == [
        ("withdrawn", "steward"),
        ("restored", "steward"),
    ]


def test_a_withdrawal_is_not_undone_over_its_correction(desk):
    wrong = desk.daily(1, FIRST)
    decisions.withdraw(desk.workspace, STEWARD, FEED, wrong.id, "Wrong day")
    assert desk.daily(1, SECOND).is_live
    with pytest.raises(InvalidRequestError, match="would double the rows"):
        decisions.restore(desk.workspace, STEWARD, FEED, wrong.id)


def test_rows_put_back_are_checked_against_those_that_passed_meanwhile(desk):
    first = desk.daily(1, FIRST)
    desk.edit(
        rules=(Rule(name="One row a product", kind="unique", columns=("sku",), across_deliveries=True),)
    )
    decisions.withdraw(desk.workspace, STEWARD, FEED, first.id, "In doubt")
    assert desk.daily(2, SECOND).is_live
    desk.reprocess(decisions.restore(desk.workspace, STEWARD, FEED, first.id))
    assert desk.now(first).is_held
    assert desk.clean("count(*), count(DISTINCT sku)") == [(3, 3)]


def test_a_withdrawal_needs_a_reason_and_a_passed_file(desk):
    passed, failed = desk.daily(1, FIRST), desk.daily(2, "sku\nK1\n")
    for delivery, reason in ((passed, " "), (failed, "Wrong")):
        with pytest.raises(InvalidRequestError):
            decisions.withdraw(desk.workspace, STEWARD, FEED, delivery.id, reason)
    assert desk.state().decisions == desk.keys("_feedgate/work/") == []


def test_a_rejected_group_waits_on_the_partner_and_a_dismissed_one_is_gone_from_view(desk):
    desk.daily(1, FIRST)
    held = desk.daily(2, "sku,qty\nK1,lots\n")
    decisions.reject(desk.workspace, STEWARD, FEED, [held.id], "Please send again")
    decisions.comment(desk.workspace, STEWARD, FEED, [held.id], "Rang them")
    [group] = overview.failure_groups(desk.workspace, STEWARD)
    assert group.waits_on_partner
    assert [d.detail or d.reason for d in overview.conversation(desk.workspace, group)] == [
        "Please send again",
        "Rang them",
    ]
    decisions.dismiss(desk.workspace, STEWARD, FEED, [held.id], "No longer needed")
    assert overview.failure_groups(desk.workspace, STEWARD) == []
    assert desk.keys("failed/") == [held.key]


def test_a_waiver_is_for_that_file_alone(desk):
    desk.daily(1, FIRST)
    empty = desk.daily(2, "sku,qty\n")
    desk.reprocess(decisions.waive(desk.workspace, STEWARD, FEED, [empty.id], "empty_delivery", "A holiday"))
    assert desk.now(empty).is_live
    assert desk.daily(3, "qty,sku\n").is_held


def test_the_note_names_lines_and_masks_sensitive_values(desk):
    desk.daily(1, "sku,qty,salary\nK1,4,100\n")
    desk.edit_column("salary", sensitive=True)
    desk.edit(contact="data@example.com\nBcc: other@example.com")
    held = desk.daily(2, "sku,qty,salary\nK1,4,100\nK2,lots,73911 EUR\n")
    note = partners.rejection_note(desk.workspace, STEWARD, FEED, [held.id])
    assert (
        "In qty we expected the type whole number, and got 1 value of another kind.\n    line 3: lots"
        in note.body
    )
    assert "line 3: 99999 AAA (masked)" in note.body
    assert "73911" not in note.body
    assert partners.mail_link(note).startswith(
        "mailto:data@example.com%0ABcc%3A%20other@example.com?subject="
    )


def test_an_import_cannot_give_a_column_that_has_rows_another_key(desk):
    first = desk.daily(1, FIRST)
    text = contracts.exported(desk.workspace, STEWARD, FEED, "feedgate").replace("key: sku", "key: item")
    with pytest.raises(InvalidRequestError, match="Write sku in place of item"):
        contracts.read_import(desk.workspace, STEWARD, text, None)
    decisions.withdraw(desk.workspace, STEWARD, FEED, first.id, "Only a sample")
    assert contracts.read_import(desk.workspace, STEWARD, text, None)[0].columns[0].key == "item"


def test_the_search_for_misnamed_files_does_not_match_every_pair_of_feeds(desk, monkeypatch):
    for name in "abcdef":
        desk.land(f"crm_{name}x_20260101.csv", f"sku,{name}\nK1,4\n")
        desk.land(f"shop_{name}x_20260101.csv", "Item No,qty\nK1,4\n" if name < "d" else "itemno,qty\nK1,4\n")
    desk.ingest()
    monkeypatch.setattr(feeds, "_has_same_columns", matching := Mock(wraps=feeds._has_same_columns))
    assert len(feeds.lookalikes(desk.workspace, STEWARD)) == matching.call_count == 5


def test_a_misnamed_file_is_flagged_and_can_be_assigned_to_its_feed(desk):
    desk.daily(1, FIRST)
    stray = desk.deliver("crm_odrers_20260102.csv", SECOND)
    desk.deliver("crm_leads_20260102.csv", "lead,qty\nL1,1\n")
    assert feeds.lookalikes(desk.workspace, STEWARD) == {"crm.odrers": FEED}
    desk.reprocess(decisions.reassign(desk.workspace, STEWARD, "crm.odrers", [stray.id], FEED))
    assert (desk.clean("count(*)"), desk.clean(feed="crm.odrers")) == ([(5,)], [])
    assert feeds.lookalikes(desk.workspace, STEWARD) == {}
    for workspace in (desk.workspace, desk.again().workspace):
        workspace.index.refresh()
        rows = list_files(workspace, STEWARD, FileFilter(search="odrers"))
        assert [(row.id, row.feed, row.status) for row in rows] == [(stray.id, FEED, "passed")]


def test_a_reassigned_file_whose_run_never_starts_is_judged_by_the_tick(desk):
    desk.daily(1, FIRST)
    stray = desk.deliver("crm_odrers_20260102.csv", SECOND)
    late = decisions.reassign(desk.workspace, STEWARD, "crm.odrers", [stray.id], FEED)
    tick(desk.again().workspace, SYSTEM)
    assert (desk.clean("count(*)"), desk.keys("_feedgate/outbox/open/")) == ([(5,)], [])
    desk.reprocess(late)
    assert [attempt.by.actor for attempt in desk.now(stray).attempts] == ["steward"]


def test_a_file_moved_there_and_back_before_the_tick_stays_where_it_was_put_last(desk):
    desk.daily(1, FIRST)
    stray = desk.deliver("crm_odrers_20260102.csv", SECOND)
    for feed, to_feed in (("crm.odrers", FEED), (FEED, "crm.odrers")):
        desk.reprocess(decisions.reassign(desk.workspace, STEWARD, feed, [stray.id], to_feed))
    tick(desk.workspace, SYSTEM)
    assert (desk.clean("count(*)"), desk.clean("count(*)", "crm.odrers")) == ([(2,)], [(3,)])


def test_a_file_whose_bytes_are_gone_keeps_its_rows_and_its_feed(desk):
    desk.daily(1, FIRST)
    stray = desk.deliver("crm_odrers_20260102.csv", SECOND)
    desk.store.delete(stray.key)
    with pytest.raises(InvalidRequestError, match="is gone"):
        decisions.reassign(desk.workspace, STEWARD, "crm.odrers", [stray.id], FEED)
    assert desk.clean("count(*)", "crm.odrers") == [(3,)]


@pytest.mark.parametrize("feed", ["acme.price_list", "acme_corp.prices", "default.prices"])
def test_a_feed_taken_on_from_a_sample_takes_files_at_its_drop_path(desk, feed):
    draft, _ = contracts.draft_from_sample(desk.workspace, STEWARD, feed, FIRST.encode())
    contract = contracts.save_contract(desk.workspace, STEWARD, draft, "New partner").contract
    assert desk.keys("clean/") == []
    assert desk.store.url("incoming/" + partners.example_path(contract)) in partners.specification(
        desk.workspace, contract
    )
    path = partners.example_path(contract).replace("YYYY-MM-DD", "2026-01-15")
    assert feeds.try_name(desk.workspace, STEWARD, path).feed == feed
    assert desk.deliver(path, "sku\nK1\n").last.cause.code == "column_missing"


def test_a_retired_feeds_files_wait_until_it_is_brought_back(desk):
    desk.daily(1, FIRST)
    contracts.confirm_contract(desk.workspace, STEWARD, FEED, "increments")
    contracts.set_retired(desk.workspace, STEWARD, FEED, True, "Contract ended")
    desk.land("crm_orders_20260102.csv", SECOND)
    assert desk.ingest().results == ()
    assert contracts.set_retired(desk.workspace, STEWARD, FEED, False, "Renewed").status == "confirmed"
    assert desk.ingest().counts()["passed"] == 1
