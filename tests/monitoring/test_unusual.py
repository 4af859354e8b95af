import random
import shutil
from datetime import date, timedelta

import pytest

from feedgate.actions import decisions, expecting
from feedgate.contracts.rules.model import RULE_FAILED, Rule
from feedgate.monitoring.alerts import flags_of
from tests.support.desk import FEED, STEWARD
from tests.support.history import Timeline

MONDAY, SATURDAY = date(2026, 1, 26), date(2026, 1, 31)


def send(line, day, count, empty=0.1, scale=1, statuses=("paid", "open")):
    chance = random.Random(str(day))
    text = "order_id,status,amount,note\n" + "".join(
        f"{day:%m%d}{n:04},{chance.choice(statuses)},{chance.uniform(5, 90) * scale:.2f},"
        f"{'' if n < count * empty else f'n{n}'}\n"
        for n in range(count)
    )
    return line.send(f"{day} 05:00", f"crm_orders_{day}.csv", text)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    line = Timeline(folder)
    for number in range(21):
        day = date(2026, 1, 5) + timedelta(days=number)
        assert not flags_of(send(line, day, (200 if day.weekday() >= 5 else 400) + number % 5 * 4))
    return folder


@pytest.fixture
def line(history, tmp_path):
    shutil.copytree(history / "store", tmp_path / "store")
    return Timeline(tmp_path)


def test_the_weekday_is_allowed_for(line):
    assert flags_of(send(line, SATURDAY, 205)) == []
    halved = send(line, MONDAY, 205)
    assert halved.status == "passed"
    assert flags_of(halved) == ["The file has 205 rows. On a Monday, 283 to 593 are expected."]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"empty": 0.6}, "note is empty in 60% of rows. 0% to 20% is expected."),
        ({"scale": 100}, "The highest value of amount is above its expected band, 29 to 270."),
        (
            {"statuses": ("paid", "Void")},
            "status has 1 new category, shaped like Aaaa. Only the 2 values seen on the last 21 dates are expected.",
        ),
    ],
)
def test_each_flag_shows_its_band_and_no_cell(line, fault, said):
    assert flags_of(send(line, MONDAY, 400, **fault)) == [said]


def test_a_sensitive_columns_band_is_not_told(line):
    line.edit_column("amount", sensitive=True)
    assert flags_of(send(line, MONDAY, 400, scale=100)) == [
        "The highest value of amount is above its expected band."
    ]


def test_a_feed_can_hold_on_a_flag_and_a_steward_can_let_it_through(line):
    line.policy(on_unusual="hold")
    doubled = send(line, MONDAY, 800)
    assert doubled.last.cause.code == "unusual_delivery"
    line.reprocess(decisions.waive(line.workspace, STEWARD, FEED, [doubled.id], "unusual_delivery", "A sale"))
    assert line.now(doubled).is_live
    assert expecting.unusual_deliveries(line.workspace, STEWARD) == {}


def test_a_flag_waits_on_overview_until_someone_has_looked(line):
    doubled = send(line, MONDAY, 800)
    assert expecting.unusual_deliveries(line.workspace, STEWARD) == {FEED: [doubled]}
    expecting.acknowledge(line.workspace, STEWARD, FEED, [doubled.id])
    assert expecting.unusual_deliveries(line.workspace, STEWARD) == {}


def test_letting_a_file_through_in_spite_of_a_rule_hides_no_flag(line):
    line.edit(rules=(Rule(name="Noted", kind="not_null", columns=("note",), action="hold"),))
    doubled = send(line, MONDAY, 800)
    assert flags_of(doubled) == []
    line.reprocess(decisions.waive(line.workspace, STEWARD, FEED, [doubled.id], RULE_FAILED, "No matter"))
    assert expecting.unusual_deliveries(line.workspace, STEWARD) == {FEED: [line.now(doubled)]}


def test_a_lasting_change_becomes_the_usual(line):
    line.policy(on_unusual="flag")
    flagged = [bool(flags_of(send(line, MONDAY + timedelta(days=n), 800))) for n in range(5)]
    assert flagged == [True, True, True, True, False]
