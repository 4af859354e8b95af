from datetime import date, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from feedgate.actions import decisions, expecting
from feedgate.contracts.history import describe_edit, merge
from feedgate.contracts.model import Contract
from feedgate.contracts.watching import Deadline
from feedgate.monitoring.deadlines import describe, is_late, outcomes, overdue
from feedgate.monitoring.schedule import dues
from feedgate.monitoring.suggesting import suggest_deadline
from tests.support.desk import FEED, STEWARD
from tests.support.history import BROKEN, Timeline, at, rows


@pytest.fixture
def line(tmp_path):
    """5 January 2026 is a Monday."""
    line = Timeline(tmp_path)
    line.send("01-04 12:00", "crm_orders_20260104.csv", rows(4))
    return line


def late(line, moment):
    return describe(overdue(line.state(), at(moment)))


def results(line, start, end):
    return [one.result for one in outcomes(line.state(), dues(line.state(), at(start), at(end)))]


def test_a_file_is_late_once_its_grace_is_over_and_until_its_own_date_passes(line):
    assert not is_late(line.state(), at("02-01 00:00"))
    line.expect("0 6 * * *")
    assert not is_late(line.state(), at("01-05 06:29"))
    assert is_late(line.state(), at("01-05 06:30"))
    line.send("01-06 05:00", "crm_orders_20260106.csv", rows(6))
    assert late(line, "01-06 12:00") == "5 Jan: not arrived"
    line.send("01-06 13:00", "crm_orders_20260105.csv", rows(5))
    assert results(line, "01-04 00:00", "01-06 14:00") == ["arrived_late", "on_time"]


@pytest.mark.parametrize(
    ("files_are", "said"), [("snapshots", ""), ("increments", "5 Jan: only an earlier file came again")]
)
def test_the_same_bytes_again_count_only_as_a_snapshot(line, files_are, said):
    line.expect("0 6 * * *")
    line.policy(files_are=files_are)
    assert line.send("01-05 05:00", "crm_orders_20260105.csv", rows(4)).status == "duplicate"
    assert late(line, "01-05 07:00") == said


def test_a_second_day_without_rows_is_not_late(line):
    line.expect("0 6 * * *")
    line.policy(on_empty_file="accept")
    for day in (5, 6):
        line.send(f"01-0{day} 05:00", f"crm_orders_2026010{day}.csv", "id,amount\n")
    assert late(line, "01-06 07:00") == ""


def test_a_failed_or_withdrawn_file_reads_arrived_unusable(line):
    line.expect("0 6 * * *")
    line.send("01-05 05:00", "crm_orders_20260105.csv", BROKEN)
    assert late(line, "01-05 07:00") == "5 Jan: arrived, unusable"
    corrected = line.send("01-05 09:00", "crm_orders_20260105.csv", rows(5))
    assert results(line, "01-05 00:00", "01-05 10:00") == ["arrived_late"]
    decisions.withdraw(line.workspace, STEWARD, FEED, corrected.id, "Wrong figures")
    assert late(line, "01-05 11:00") == "5 Jan: arrived, unusable"


def test_replacing_a_punctual_file_keeps_the_day_on_time(line):
    line.expect("0 6 * * *")
    line.policy(on_resend="replace")
    line.send("01-05 05:00", "crm_orders_20260105.csv", rows(5))
    line.send("01-05 15:00", "crm_orders_20260105.csv", rows(50))
    assert results(line, "01-05 00:00", "01-05 16:00") == ["on_time"]


def test_weekends_and_holidays_are_skipped_also_in_counting_back(line):
    line.expect("0 6 * * 1-5", days_behind=1, behind_in="working_days", holidays=[date(2026, 1, 9)])
    found = dues(line.state(), at("01-08 00:00"), at("01-13 23:00"))
    assert [(due.at.day, due.data_date.day) for due in found] == [(8, 7), (12, 8), (13, 12)]


def test_a_clock_change_neither_skips_nor_doubles_a_deadline(line):
    line.expect("30 2 * * *", timezone="Europe/Berlin", grace_minutes=60)
    spring = dues(line.state(), at("03-28 00:00"), at("03-30 12:00"))
    autumn = dues(line.state(), at("10-24 00:00"), at("10-26 12:00"))
    assert [f"{due.late_at:%d %H:%M}" for due in spring] == ["28 02:30", "29 02:00", "30 01:30"]
    assert [f"{due.late_at:%d %H:%M}" for due in autumn] == ["24 01:30", "25 01:30", "26 02:30"]


def test_each_day_is_held_to_the_deadline_of_its_time(line):
    line.expect("0 6 * * *")
    line.send("01-05 08:00", "crm_orders_20260105.csv", rows(5))
    line.expect("0 9 * * *")
    line.send("01-06 08:00", "crm_orders_20260106.csv", rows(6))
    assert results(line, "01-01 00:00", "01-06 23:00") == ["arrived_late", "on_time"]


def test_no_date_is_asked_for_twice_from_wherever_one_looks(line):
    line.expect("0 6 * * *")
    line.go("01-09 12:00")
    line.expect("0 6 * * *", days_behind=3, behind_in="working_days")
    whole = dues(line.state(), at("01-01 00:00"), at("01-31 00:00"))
    assert len({due.data_date for due in whole}) == len(whole) == 17  # The working days from 5 to 27 January.
    for day in range(1, 31):
        start = at(f"01-{day:02} 00:00")
        assert dues(line.state(), start, at("01-31 00:00")) == [due for due in whole if due.late_at > start]


def test_nothing_is_due_while_a_feed_is_paused(line):
    line.expect("0 6 * * *")
    line.policy(paused=True)
    line.go("01-07 12:00")
    line.policy(paused=False)
    assert late(line, "01-08 12:00") == "8 Jan: not arrived"


def test_one_missed_hour_does_not_make_the_later_ones_late(line):
    line.expect("0 6-8 * * *", grace_minutes=10)
    for hour in (6, 8):
        line.send(f"01-05 0{hour}:02", f"crm_orders_20260105_0{hour}00.csv", rows(hour))
    assert results(line, "01-05 00:00", "01-05 09:00") == ["on_time", "missing", "on_time"]


def test_a_months_file_meets_a_monthly_deadline(line):
    line.expect("0 9 3 * *", days_behind=3)
    assert late(line, "02-20 00:00") == "31 Jan: not arrived"
    line.send("02-21 00:00", "crm_orders_2026-01.csv", rows(1))
    assert late(line, "02-22 00:00") == ""


def test_an_undated_file_is_for_the_day_in_the_deadlines_zone(line):
    line.expect("0 9 * * *", timezone="Australia/Sydney")
    line.send("01-04 21:00", "crm_orders.csv", rows(5))
    assert results(line, "01-04 12:00", "01-05 12:00") == ["on_time"]


def test_the_suggestion_finds_the_weekdays_the_hour_and_the_lag(tmp_path):
    line, zone = Timeline(tmp_path), ZoneInfo("Europe/Berlin")
    days = [day for n in range(18) if (day := date(2026, 1, 2) + timedelta(days=n)).weekday() < 5]
    for n, (before, day) in enumerate(pairwise(days)):
        assert n > 4 or suggest_deadline(line.state(), zone) is None
        line.send(f"{day} {15 if n == 3 else 5:02}:{10 + n}", f"crm_orders_{before}.csv", rows(n))
    suggested = suggest_deadline(line.state(), zone)
    assert str(suggested) == "Monday to Friday at 06:30 (Europe/Berlin), with 30 minutes' grace"
    assert (suggested.days_behind, suggested.behind_in) == (1, "working_days")


@pytest.mark.parametrize(
    "wrong",
    [{"schedule": "daily"}, {"schedule": "* * * * *"}, {"schedule": "0 6 30 2 *"}, {"timezone": "Berlin"}],
)
def test_a_wrong_deadline_is_refused(wrong):
    with pytest.raises(ValidationError):
        Deadline(**{"schedule": "0 6 * * *"} | wrong)


def test_a_first_deadline_is_described_and_merged():
    base = Contract(feed=FEED)
    mine = base.but(deadline=Deadline(schedule="0 6 * * *"))
    assert describe_edit(base, mine)[-1] == "Deadline: Every day at 06:00 (UTC), with 30 minutes' grace"
    assert merge(base, mine, base.but(owner="Sales")) == mine.but(owner="Sales")


def test_the_kept_outcomes_of_many_feeds_follow_the_clock_each_file_and_each_decision(line):
    feeds = [f"crm.{name}" for name in "abcdefgh"]

    def late_ones(moment):
        line.go(moment)
        found = expecting.late_feeds(line.workspace, STEWARD)
        assert found == {f: late for f in feeds if (late := overdue(line.state(f), line.clock))}
        return "".join(feed[-1] for feed in found)

    for feed in feeds:
        line.send("01-04 12:00", f"crm_{feed[-1]}_20260104.csv", rows(4))
        line.expect("0 6 * * *", feed)
    assert (late_ones("01-05 06:29:59"), late_ones("01-05 06:30")) == ("", "abcdefgh")
    _, last = (line.send("01-05 06:30", f"crm_{name}_20260105.csv", rows(5)) for name in "ah")
    assert late_ones("01-05 06:30:10") == "bcdefg"
    expecting.excuse(line.workspace, STEWARD, "crm.b", [date(2026, 1, 5)], "A holiday")
    decisions.withdraw(line.workspace, STEWARD, "crm.h", last.id, "Wrong")
    assert late_ones("01-05 06:30:20") == "cdefgh"
    assert late_ones("01-06 06:30") == "abcdefgh"
