"""Choosing rules, and seeing what they found."""

from datetime import date

import pytest

from feedgate.actions import rule_rows, rules
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.words import KIND_WORDS
from feedgate.core.errors import InvalidRequestError, NotAllowedError
from feedgate.core.masking import MASK
from feedgate.ui.rules.results import as_csv
from tests.rules.support import NEW_IDS, POSITIVE, orders, ruled
from tests.support.dashboard import click, labelled, press, see, visit, words_on
from tests.support.deliveries import deliver, wait_until_in
from tests.support.desk import FEED, STEWARD, VIEWER


def test_suggested_rules_hold_for_the_history_and_tell_nothing_of_a_sensitive_column(desk):
    for day in (1, 2, 3):
        rows = (
            f"{day}{n:02},p{n % 2}@example.com,K-{n:04},{('new', 'paid')[n % 2]},"
            f"{n}.5,{n - 3},2026-01-0{day},{'x' * (n % 2)}"
            for n in range(20)
        )
        desk.daily(day, "order_id,email,sku,status,amount,change,day,note\n" + "\n".join(rows) + "\n")
    contract = desk.state().contract
    suggested = {
        (s.rule.kind, *s.rule.columns): s.rule for s in rules.suggestions(desk.workspace, VIEWER, contract)
    }
    assert suggested["allowed_values", "status"].values == ("new", "paid")
    assert suggested["pattern", "sku"].pattern == "[A-Z]-[0-9]{4}"
    assert {
        ("unique", "order_id"),
        ("range", "amount"),
        ("freshness", "day"),
        ("row_count",),
    } <= suggested.keys()
    assert not {("allowed_values", "email"), ("range", "change"), ("not_null", "note")} & suggested.keys()
    for rule in suggested.values():
        assert [t.result.outcome for t in rules.back_test(desk.workspace, STEWARD, contract, rule)] == [
            "passed"
        ] * 3
    assert rules.suggestions(desk.workspace, VIEWER, contract.but(rules=tuple(suggested.values()))) == []


def test_a_back_test_sees_every_row_read_and_only_the_files_before(desk):
    ruled(desk, POSITIVE.but(action="set_aside"), Rule(name="Small", kind="row_count", maximum="2"))
    desk.daily(2, orders((1, -1), (3, 1)))
    desk.daily(3, orders((2, 1), (3, 1), (4, 1)))
    before, contract = desk.state().number, desk.state().contract
    trials = rules.back_test(desk.workspace, STEWARD, contract, NEW_IDS)
    assert [(t.delivery.arrival.data_date, t.result.failed) for t in trials] == [
        (date(2026, 1, day), failed) for day, failed in ((3, 2), (2, 1), (1, 0))
    ]
    assert desk.state().number == before
    with pytest.raises(NotAllowedError):
        rules.back_test(desk.workspace, VIEWER, contract, NEW_IDS)


@pytest.mark.parametrize(
    "rule",
    [
        POSITIVE.but(minimum="soon"),
        Rule(name="x", kind="sql", sql="from data where nothing > 1"),
        Rule(name="x", kind="pattern", columns=("email",), pattern="("),
        Rule(name="x", kind="reference", columns=("id",), feed="no.such", feed_columns=("id",)),
    ],
)
def test_a_rule_that_could_never_run_is_not_saved(desk, rule):
    with pytest.raises(InvalidRequestError, match="cannot run"):
        ruled(desk, rule)


def test_failing_rows_have_their_cells_marked_and_sensitive_ones_masked(desk):
    ruled(desk, POSITIVE, Rule(name="Filled", kind="not_null", columns=("id", "amount"), action="warn"))
    held = desk.daily(2, "amount,id,email,new\n1,3,a@example.com,x\n\n-1,,b@example.com,y\n,5,,z\n")
    found = rule_rows.failing_rows(desk.workspace, VIEWER, FEED, held, ["Positive", "Filled"])
    assert found.columns == ("id", "email", "amount", "new")
    assert [(row.line, row.rules, row.cells, row.marked) for row in found.rows] == [
        (4, ("Positive", "Filled"), (None, MASK, "-1", "y"), {0, 2}),
        (5, ("Filled",), ("5", None, None, "z"), {2}),
    ]
    shown = rule_rows.failing_rows(desk.workspace, STEWARD, FEED, held, ["Positive"], revealed=True)
    assert [row.cells[1] for row in shown.rows] == ["b@example.com"]
    with pytest.raises(NotAllowedError):
        rule_rows.failing_rows(desk.workspace, VIEWER, FEED, held, ["Positive"], revealed=True)


def test_rows_set_aside_outlast_their_file_and_download_as_text(desk, draw):
    ruled(desk, POSITIVE.but(action="set_aside"))
    delivery = desk.daily(2, "id,email,amount,note\n3,a@example.com,1,x\n4,b@example.com,-2,=1+1\n")
    desk.store.delete(delivery.key)
    words = words_on(draw("files", file=delivery.id))
    assert "2 read = 1 passed + 1 set aside" in words
    assert f"3,Positive,4,{MASK},✕ -2" in words
    data = as_csv(rule_rows.download_set_aside(desk.workspace, STEWARD, FEED, delivery)).decode("utf-8-sig")
    assert data.splitlines() == ["Line,Breaks,id,email,amount,note", f"3,Positive,4,{MASK},-2,\u2060=1+1"]
    assert desk.state().decisions[-1].kind == "downloaded"


def test_a_steward_tries_a_rule_then_saves_it(desk, draw):
    ruled(desk)
    app = click(draw("feeds", feed=FEED, tab="Rules"), "Add a rule")
    for kind in [*KIND_WORDS, "range"]:
        labelled(app.selectbox, "Kind of rule").set_value(kind).run()
        assert "not complete yet" in words_on(app)
    next(box for box in app.selectbox if box.label == "Column").set_value("amount")
    labelled(app.text_input, "At least").set_value("1,5").run()
    assert "write them like 1234.5" in words_on(app)
    labelled(app.text_input, "At least").set_value("15").run()
    assert "1 of the last 1 file would have failed" in words_on(app)
    assert "Added the rule “amount is in range”" in words_on(click(app, "Add rule"))
    assert desk.state().contract.rules == ()
    click(app, "Save as version 2")
    assert desk.state().contract.rules == (POSITIVE.but(name="amount is in range", minimum="15"),)


def test_in_chromium_a_new_rule_fails_a_file_and_a_steward_lets_it_through(product, page):
    workspace, feed = product.workspace, "browser.ruled"
    deliver(workspace, "browser_ruled_20260101.csv", orders((1, 5)).encode())
    wait_until_in(workspace, "processed", "browser_ruled_20260101.csv")
    visit(page, product, "feeds", feed=feed, tab="Rules")
    press(page, "Add a rule")
    page.get_by_role("dialog").get_by_test_id("stMultiSelect").locator("input").click()
    page.get_by_role("option", name="amount").click()
    see(page, "would have passed")
    page.get_by_text("What it would have done").click()
    press(page, "Add rule")
    press(page, "Save as version 2")
    see(page, "is at version 2")

    deliver(workspace, "browser_ruled_20260102.csv", orders((2, 5), (3, "")).encode())
    held = wait_until_in(workspace, "failed", "browser_ruled_20260102.csv")
    visit(page, product, "files", file=held.id)
    see(page, "Failing rows")
    press(page, "More")
    page.get_by_text("Let through").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("A free sample")
    press(page.get_by_role("dialog"), "Let through")
    see(page, "1 passed")
    assert workspace.ledger.state(feed).decisions[-1].reason == "A free sample"
