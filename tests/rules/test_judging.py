import subprocess
import sys

import pytest

from feedgate.actions import accepting, decisions, effects, partners
from feedgate.actions.ingest import ingest
from feedgate.contracts.history import rules_on_changed_columns
from feedgate.contracts.rules.model import RULE_FAILED, Rule
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from feedgate.intake import worker
from feedgate.ledger.records import Cause
from tests.rules.support import HEADER, NEW_IDS, POSITIVE, aside, ids, orders, ruled
from tests.support.desk import FEED, STEWARD, VIEWER

ASIDE = POSITIVE.but(action="set_aside")
KNOWN = Rule(name="Known", kind="reference", columns=("id",), feed="crm.people", feed_columns=("id",))
RENAMED = "id,email,total_amount\n"


def test_a_warning_lets_every_row_through(desk):
    ruled(desk, POSITIVE.but(action="warn"))
    delivery = desk.daily(2, orders((3, -1), (4, 1)))
    assert (delivery.status, ids(desk)) == ("passed", [1, 2, 3, 4])
    assert [(p.code, p.severity, p.lines) for p in delivery.problems] == [(RULE_FAILED, "warning", (2,))]


def test_rows_are_set_aside_with_their_own_lines_and_every_reason(any_desk):
    ruled(any_desk, ASIDE, NEW_IDS.but(action="set_aside"))
    text = (
        f'Orders\n\n{HEADER}3,"two\nlines",5\n\n1,a@example.com,-5\n4,b@example.com,-1\n5,c@example.com,0\n'
    )
    delivery = any_desk.daily(2, text)
    assert aside(any_desk, delivery) == [(7, ["Positive", "New ids"], 1), (8, ["Positive"], 4)]
    assert (delivery.row_count, delivery.set_aside, ids(any_desk)) == (4, 2, [1, 2, 3, 5])


def test_passed_and_set_aside_rows_add_up_in_a_file_of_many_blocks(desk):
    ruled(desk, ASIDE)
    delivery = desk.daily(2, orders(*((n, -1 if n % 997 == 0 else 1) for n in range(3, 300_000))))
    assert aside(desk, delivery) == [(n - 1, ["Positive"], n) for n in range(997, 300_000, 997)]
    assert desk.clean("count(*), min(amount)") == [(2 + delivery.row_count - delivery.set_aside, 1)]


def test_a_steward_lets_a_file_through_in_spite_of_one_rule_and_says_why(desk):
    ruled(desk, POSITIVE)
    held = desk.daily(2, orders((1, -73)))
    assert (held.place, held.last.cause) == ("failed", Cause(code=RULE_FAILED, columns=("Positive",)))
    assert "73" not in held.problems[0].message
    with pytest.raises(InvalidRequestError, match="reason"):
        decisions.waive(desk.workspace, STEWARD, FEED, [held.id], RULE_FAILED, " ")
    desk.edit(rules=(POSITIVE, NEW_IDS))
    for still_held_by in (Cause(code=RULE_FAILED, columns=("New ids",)), None):
        desk.reprocess(decisions.waive(desk.workspace, STEWARD, FEED, [held.id], RULE_FAILED, "A refund"))
        assert desk.now(held).last.cause == still_held_by
    assert (desk.again().state().decisions[-1].reason, ids(desk)) == ("A refund", [1, 1, 2])
    assert desk.daily(3, orders((9, -1))).is_held


def test_loosening_a_rule_releases_what_it_held_and_another_edit_does_not(desk):
    ruled(desk, POSITIVE)
    held = desk.daily(2, orders((3, -1)))
    assert desk.edit(owner="Sales").to_reprocess == []
    desk.reprocess(desk.edit(rules=(POSITIVE.but(tolerance=1),)).to_reprocess)
    assert [(t.outcome, t.failed) for t in desk.now(held).rules] == [("tolerated", 1)]
    assert desk.now(held).is_live


def test_files_of_one_batch_see_each_others_passed_rows_only(desk):
    ruled(desk, NEW_IDS, ASIDE)
    for day, rows in ((2, [(3, 1), (4, -1)]), (3, [(3, 2), (5, 1)]), (4, [(4, 1), (5, 1)])):
        desk.land(f"crm_orders_2026010{day}.csv", orders(*rows))
    assert [result.outcome for result in desk.ingest().results] == ["passed", "failed", "passed"]
    assert ids(desk) == [1, 2, 3, 4, 5]


def test_a_resend_may_repeat_the_ids_of_the_file_that_it_replaces_but_not_of_one_that_stays(desk):
    ruled(desk, NEW_IDS)
    resent = desk.daily(1, orders((1, 11), (2, 20)))
    assert resent.last.cause.code == "resend"
    desk.reprocess(decisions.answer_resend(desk.workspace, STEWARD, FEED, [resent.id], "add"))
    assert desk.now(resent).last.cause.code == RULE_FAILED
    desk.policy(on_resend="replace")
    assert desk.daily(1, orders((1, 12), (2, 20))).is_live


def test_a_reference_waits_for_the_other_feed_and_uses_its_latest_snapshot(desk):
    wrong = desk.deliver("crm_people_20251231.csv", "id,team\n4,a\n")
    decisions.withdraw(desk.workspace, STEWARD, "crm.people", wrong.id, "A test file")
    ruled(desk, KNOWN.but(action="set_aside"))
    desk.land("crm_orders_20260102.csv", orders((3, 1), (4, 1)))
    [result] = ingest(desk.workspace, STEWARD).results
    assert (result.outcome, result.key) == ("fault", "incoming/crm_orders_20260102.csv")
    assert "No file of crm.people has passed" in result.message
    desk.deliver("crm_people_20260101.csv", "id,team\n3,a\n4,b\n")
    desk.edit("crm.people", policy=desk.state().contract.policy.but(files_are="snapshots"))
    desk.deliver("crm_people_20260102.csv", "id,team\n3,a\n5,b\n")
    decisions.retry_now(desk.workspace, STEWARD, FEED, [result.id])
    desk.ingest()
    assert ids(desk) == [1, 2, 3]


def test_freshness_counts_from_the_files_own_day(desk):
    desk.daily(1, "id,day\n1,2026-01-01\n")
    desk.edit(rules=(Rule(name="Fresh", kind="freshness", columns=("day",), hours=24),))
    assert desk.daily(5, "id,day\n2,2026-01-04\n").is_live
    assert desk.daily(6, "id,day\n3,2026-01-04\n").is_held


@pytest.mark.parametrize(
    ("kind", "rows", "code"),
    [("increments", [(3, -1)], "nothing_left"), ("snapshots", [(3, 1), *[(4, -1)] * 5], "snapshot_shrank")],
)
def test_setting_rows_aside_cannot_quietly_empty_a_table(desk, kind, rows, code):
    desk.daily(1, orders(*((n, 1) for n in range(6))))
    desk.edit(rules=(ASIDE,), policy=desk.state().contract.policy.but(files_are=kind))
    held = desk.daily(2, orders(*rows))
    assert held.last.cause.code == code
    desk.reprocess(decisions.waive(desk.workspace, STEWARD, FEED, [held.id], code, "Known"))
    assert desk.now(held).passed_rows == len(rows) - len(aside(desk, held)) == (kind == "snapshots")


def test_recovery_and_restoring_give_the_rows_that_were_decided(desk, monkeypatch):
    ruled(desk, Rule(name="Chance", kind="sql", sql="from data where random() < 0.5", action="set_aside"))
    desk.land("crm_orders_20260102.csv", orders(*((n, 1) for n in range(3, 203))))
    with monkeypatch.context() as patch:
        patch.setattr(worker, "finish", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            desk.ingest()
    assert ids(desk) == [1, 2]
    desk = desk.again()
    desk.ingest()
    delivery = desk.state().latest()
    passed, kept = ids(desk), aside(desk, delivery)
    assert len(kept) == delivery.set_aside > 0
    assert sorted(passed + [row[2] for row in kept]) == list(range(1, 203))
    decisions.withdraw(desk.workspace, STEWARD, FEED, delivery.id, "Wrong")
    assert desk.keys("set_aside/") == []
    desk.edit(rules=())
    decisions.restore(desk.workspace, STEWARD, FEED, delivery.id)
    assert (ids(desk), aside(desk, delivery)) == (passed, kept)
    assert desk.retry(delivery).set_aside == 0
    assert (len(ids(desk)), desk.keys("set_aside/")) == (202, [])


def test_a_feed_without_rules_never_loads_the_engine(desk):
    desk.land("crm_orders_20260101.csv", orders((1, 1)))
    command = [sys.executable, "-X", "importtime", "-m", "feedgate", "ingest", "--store", desk.store.url()]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "feedgate.intake.batch" in imports
    assert "rules.engine" not in imports
    assert ids(desk) == [1]


@pytest.fixture
def renamed(desk):
    """Three files wait for a renamed column. Behind that, the second repeats an id of the first."""
    ruled(desk, NEW_IDS, ASIDE)
    for day, rows in ((2, [(3, 1), (4, -1)]), (3, [(3, 2)]), (4, [(4, 1)])):
        desk.daily(day, orders(*rows, header=RENAMED))
    first = desk.state().held()[0]
    return accepting.propose(desk.workspace, STEWARD, FEED, first.id, {"amount": "total_amount"})


def test_the_preview_of_a_schema_change_agrees_with_what_then_happens(desk, renamed):
    effect = effects.effect_of_contract(desk.workspace, STEWARD, renamed.contract).in_full()
    foreseen = [(f.verdict.outcome, f.verdict.cause, f.verdict.set_aside) for f in effect.files]
    assert rules_on_changed_columns(desk.state().contract, renamed.contract) == ["Positive"]
    desk.reprocess(accepting.accept(desk.workspace, STEWARD, renamed).to_reprocess)
    now = [desk.now(file.delivery) for file in effect.files]
    assert foreseen == [(d.last.outcome, d.last.cause, d.set_aside) for d in now]
    assert [d.is_live for d in now] == [True, False, True]


def test_a_preview_out_of_time_promises_nothing_and_can_be_completed(desk, renamed, monkeypatch):
    monkeypatch.setattr(effects, "_SECONDS_FOR_RULES", 0)
    effect = effects.effect_of_contract(desk.workspace, STEWARD, renamed.contract)
    assert (len(effect.released), len(effect.undecided), len(effect.targets)) == (0, 3, 3)
    effect.in_full()
    effect = effects.effect_of_contract(desk.workspace, STEWARD, renamed.contract)
    assert (len(effect.released), len(effect.undecided), len(effect.still_failing)) == (2, 0, 1)


def test_a_viewer_cannot_probe_values_with_a_rule(desk):
    ruled(desk)
    with pytest.raises(NotAllowedError):
        effects.effect_of_contract(desk.workspace, VIEWER, desk.state().contract.but(rules=(POSITIVE,)))


def test_the_partner_is_told_the_rules_and_the_lines_but_no_sensitive_value(desk):
    ruled(
        desk,
        POSITIVE,
        Rule(name="Staff", kind="allowed_values", columns=("email",), values=("p3@example.com",)),
    )
    held = desk.daily(2, orders((3, 1), (4, -1)))
    note = partners.rejection_note(desk.workspace, STEWARD, FEED, [held.id]).body
    assert "- Our rule: amount is at least 0. 1 of 2 rows breaks it (line 3)." in note
    sheet = partners.specification(desk.workspace, desk.state().contract)
    assert "- amount is at least 0.\n- Staff." in sheet
    assert "@example" not in note + sheet
    assert "let it through" not in note


def test_a_column_cannot_leave_the_contract_under_a_rule(desk):
    ruled(desk, POSITIVE)
    with pytest.raises(InvalidRequestError, match="“Positive” needs the column amount"):
        desk.edit(columns=desk.state().contract.columns[:2])
