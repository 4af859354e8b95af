from dataclasses import replace
from datetime import timedelta

import pytest

from feedgate.actions import breakers, decisions
from feedgate.contracts.rules.model import RULE_FAILED, Rule
from feedgate.contracts.watching import Deadline
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import InvalidRequestError, NotAllowedError, NotFoundError
from feedgate.monitoring.breakers import Breaker, Check
from tests.rules.support import POSITIVE, orders, ruled
from tests.support.dashboard import click, labelled, words_on
from tests.support.desk import FEED, STEWARD, VIEWER

BROKEN = Rule(name="Broken", kind="sql", sql="from data where email::int > 0", action="warn")


def check(desk, rule=None):
    finding = breakers.check_feed(desk.workspace, STEWARD, FEED, rule)
    return f"{finding.outcome} {' '.join(finding.reasons)}".strip()


def test_a_feed_is_sound_with_nothing_failed_and_a_release_stands(desk):
    ruled(desk, POSITIVE)
    assert check(desk) == check(desk, "Positive") == "passed"
    held = desk.daily(2, orders((3, -1)))
    assert check(desk) == "breach 1 file failed: crm_orders_20260102.csv."
    assert check(desk, "Positive") == "breach 1 file failed this rule: crm_orders_20260102.csv."
    desk.reprocess(decisions.waive(desk.workspace, STEWARD, FEED, [held.id], RULE_FAILED, "A refund"))
    assert check(desk) == check(desk, "Positive") == "passed"
    with pytest.raises(NotFoundError):
        check(desk, "positive?")


def test_rules_run_on_the_rows_that_passed_and_an_error_hides_no_breach(desk):
    ruled(desk, BROKEN, POSITIVE.but(action="set_aside"))
    desk.daily(2, orders((3, -1), (4, 5)))
    assert (check(desk, "Positive"), check(desk)[:5]) == ("passed", "error")
    desk.edit(rules=(BROKEN, POSITIVE.but(minimum="6", action="warn")))
    assert check(desk) == "breach The rule “Positive” fails on crm_orders_20260102.csv. 1 of 1 row breaks it."


def test_a_late_feed_is_a_breach(desk):
    ruled(desk)
    desk.edit(deadline=Deadline(schedule="0 6 * * *"))
    later = desk.workspace.now() + timedelta(days=3)
    finding = breakers.check_feed(replace(desk.workspace, now=lambda: later), STEWARD, FEED)
    assert finding.outcome == "breach"
    assert "is late" in finding.reasons[0]


@pytest.fixture
def opened(desk):
    ruled(desk, POSITIVE)
    desk.daily(2, orders((3, -1)))
    now, finding = desk.workspace.now(), breakers.check_feed(desk.workspace, SYSTEM, FEED)
    where = {"dag_id": "sales", "task_id": "gate", "run_id": "one", "blocks": ("build", "publish")}
    breaker = Breaker(
        **where, check=Check(kind="feed", feed=FEED), finding=finding, since=now, checked_at=now
    )
    breakers.report(desk.workspace, SYSTEM, breaker)
    return breaker


def test_an_override_needs_a_steward_and_a_reason_and_ends_on_time(desk, opened):
    hour, elsewhere = timedelta(hours=1), Actor("other", Role.STEWARD, ("shop.*",))
    for actor, reason, error in (
        (VIEWER, "x", NotAllowedError),
        (elsewhere, "x", NotAllowedError),
        (STEWARD, " ", InvalidRequestError),
    ):
        with pytest.raises(error):
            breakers.override(desk.workspace, actor, opened.id, hour, reason)
    assert breakers.open_breakers(desk.workspace, elsewhere) == []
    breakers.override(desk.workspace, STEWARD, opened.id, hour, "Not used today")
    assert breakers.override_for(desk.workspace, SYSTEM, opened).reason == "Not used today"
    later = desk.workspace.now() + hour
    assert breakers.override_for(replace(desk.workspace, now=lambda: later), SYSTEM, opened) is None
    assert any(b"Not used today" in desk.bytes_at(key) for key in desk.keys("_feedgate/journal/"))


def test_overview_shows_an_open_breaker_and_a_steward_overrides_then_closes_it(desk, draw, opened):
    app = click(draw("overview"), "Check again")
    assert all(
        words in words_on(app) for words in ("Later work is held back", "sales · blocks build and publish")
    )
    assert "1 file failed: crm_orders_20260102.csv" in words_on(app)
    labelled(click(app, "Override").text_input, "Why?").set_value("Month end")
    [*_, submit] = (button for button in app.button if button.label == "Override")
    submit.click().run()
    assert "Later work goes on despite" in words_on(app)
    assert "Month end" in words_on(app)
    desk.daily(2, orders((3, 1)))
    assert "Circuit breaker" not in words_on(click(app, "Check again"))
    assert desk.keys("_feedgate/overrides/") == []
