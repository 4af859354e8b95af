"""Rows that were stopped for what is in other files go on by themselves when those files change."""

from dataclasses import replace
from datetime import timedelta

import pytest

from feedgate.actions import decisions, second_looks
from feedgate.actions.tick import tick
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import SYSTEM
from feedgate.store import layout
from feedgate.store.lease import leased
from tests.rules.support import NEW_IDS, POSITIVE, aside, ids, orders, ruled
from tests.support.desk import FEED, STEWARD

NO_REPEATS = NEW_IDS.but(action="set_aside")
BY_QUERY = Rule(
    name="New ids", kind="sql", sql="from data where id in (select id from earlier)", action="set_aside"
)
KNOWN = Rule(name="Known", kind="reference", columns=("id",), feed="crm.people", feed_columns=("id",))


def people(desk, day, *numbers):
    return desk.deliver(f"crm_people_202601{day:02}.csv", "id,team\n" + "".join(f"{n},a\n" for n in numbers))


def withdraw(desk, delivery, feed=FEED):
    decisions.withdraw(desk.workspace, STEWARD, feed, delivery.id, "Test data")


@pytest.mark.parametrize("rule", [NO_REPEATS, BY_QUERY])
def test_withdrawing_a_file_frees_the_first_repeat_of_each_of_its_rows(desk, rule):
    ruled(desk, rule, POSITIVE.but(action="set_aside"))
    first = desk.state().latest()
    second = desk.daily(2, orders((1, 1), (2, -1), (3, 1)))
    third = desk.daily(3, orders((1, 2), (2, 2), (3, 2), (4, 2)))
    desk.edit(rules=(rule, POSITIVE.but(minimum="99")))  # Files that have passed are not held to it.
    withdraw(desk, first)
    assert desk.clean("id, amount") == [(1, 1), (2, 2), (3, 1), (4, 2)]
    assert aside(desk, second) == [(3, ["Positive"], 2)]
    assert aside(desk, third) == [(2, ["New ids"], 1), (4, ["New ids"], 3)]
    assert [(p.code, p.lines) for p in desk.now(third).problems] == [
        ("rows_set_aside", (2, 4)),
        ("rows_freed", ()),
    ]
    assert desk.keys(layout.SECOND_LOOKS) == desk.keys(layout.WORK) == []


def test_replacing_a_file_releases_only_the_files_that_no_longer_repeat(desk):
    ruled(desk, NEW_IDS)
    freed, still = desk.daily(2, orders((2, 1), (3, 1))), desk.daily(3, orders((1, 1)))
    resent = desk.daily(1, orders((1, 11)))
    desk.reprocess(decisions.answer_resend(desk.workspace, STEWARD, FEED, [resent.id], "replace"))
    assert (ids(desk), desk.now(freed).place, desk.now(still)) == ([1, 2, 3], "processed", still)


def test_a_correction_that_waited_goes_before_the_later_repeats(desk):
    ruled(desk, NO_REPEATS)
    first = desk.state().latest()
    desk.daily(2, orders((1, 2), (2, 2), (3, 2)))
    desk.daily(1, orders((1, 11)))
    withdraw(desk, first)
    assert desk.clean("id, amount") == [(1, 11), (2, 2), (3, 2)]


def test_a_look_that_must_wait_for_a_worker_is_taken_by_the_tick(desk):
    ruled(desk, NO_REPEATS)
    first, second = desk.state().latest(), desk.daily(2, orders((2, 1), (3, 1)))
    with leased(desk.store, FEED, 0):
        withdraw(desk, first)
    assert ids(desk) == [3]
    tick(desk.again().workspace, SYSTEM)
    assert (ids(desk), aside(desk, second)) == ([2, 3], [])


@pytest.mark.parametrize("action", ["set_aside", "hold"])
def test_orphans_pass_when_the_other_feed_brings_their_values_and_stay_passed(desk, action):
    people(desk, 1, 1, 2, 3)
    ruled(desk, KNOWN.but(action=action))
    early = desk.daily(2, orders((3, 1), (4, 1)))
    people(desk, 2, 9)
    assert desk.now(early) == early
    brought = people(desk, 3, 4)
    assert ids(desk) == [1, 2, 3, 4]
    withdraw(desk, brought, "crm.people")
    assert ids(desk) == [1, 2, 3, 4]


def test_a_freed_orphan_does_not_double_a_key_that_has_passed_meanwhile(desk):
    desk.deliver("crm_people_20260101.csv", "id,team\n1,a\n")
    ruled(desk, KNOWN.but(columns=("amount",), action="set_aside"), NEW_IDS)
    early = desk.daily(2, orders((3, 1), (4, 7), (5, 7)))
    desk.daily(3, orders((4, 1)))
    people(desk, 2, 7)
    assert (ids(desk), aside(desk, early)) == ([1, 2, 3, 4, 5], [(3, ["New ids"], 4)])


def test_a_second_look_at_a_snapshot_frees_its_orphans_and_not_its_own_repeats(desk):
    people(desk, 1, 1, 2)
    ruled(desk, KNOWN.but(action="set_aside"), NO_REPEATS)
    desk.policy(files_are="snapshots")
    snapshot = desk.daily(2, orders((1, 1), (2, 1), (2, 1), (3, 1)))
    people(desk, 2, 3)
    assert (aside(desk, snapshot), desk.now(snapshot).passed_rows) == ([(4, ["New ids"], 2)], 3)


def test_orphans_wait_for_a_month(desk):
    people(desk, 1, 3)
    ruled(desk, KNOWN.but(action="set_aside"))
    desk.daily(2, orders((3, 1), (4, 1)))
    later = desk.workspace.now() + second_looks.ORPHANS_WAIT + timedelta(hours=1)
    desk.workspace = replace(desk.workspace, now=lambda: later)
    people(desk, 2, 4)
    assert (ids(desk), desk.keys(layout.SECOND_LOOKS)) == ([1, 2, 3], [])


def test_rows_stay_set_aside_if_their_file_has_been_changed(desk):
    ruled(desk, NO_REPEATS)
    first, second = desk.state().latest(), desk.daily(2, orders((2, 1), (3, 1)))
    desk.put(second.key, orders((8, 1), (9, 1)))
    withdraw(desk, first)
    assert (ids(desk), aside(desk, second)) == ([3], [(2, ["New ids"], 2)])
