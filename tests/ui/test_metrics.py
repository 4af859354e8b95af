import json
from datetime import UTC, datetime, timedelta

import pytest

from feedgate.core.masking import spreadsheet
from feedgate.services.cloudwatch import CloudWatch, Datum, Series
from feedgate.settings import CloudWatchSettings
from tests.support.dashboard import click, labelled, words_on
from tests.support.desk import FEED
from tests.support.history import BROKEN, Timeline, rows
from tests.support.receiver import Receiver, serving

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
FIRST = TODAY - timedelta(days=12)


@pytest.fixture
def line(desk, tmp_path):
    """Over the same store as `desk`: eight good days, and then a failed file."""
    line = Timeline(tmp_path, FIRST)
    for number in range(9):
        moment = FIRST + timedelta(days=number, hours=5)
        line.send(moment, f"crm_orders_{moment:%Y%m%d}.csv", rows(number) if number < 8 else BROKEN)
    return line


def traces(app):
    found = [json.loads(chart.proto.spec)["data"] for chart in app.get("plotly_chart")]
    return {trace["name"]: trace["y"] for data in reversed(found) for trace in data}


@pytest.mark.parametrize(
    ("tab", "advice"),
    [
        ("Files", "first file"),
        ("Pipeline", "first file"),
        ("Scorecard", "first file"),
        ("CloudWatch", "cloudwatch.enabled"),
        ("Alerts", "SLACK_URL"),
    ],
)
def test_each_tab_says_what_it_lacks(draw, tab, advice):
    app = draw("metrics", tab=tab)
    assert advice in words_on(app)
    assert not app.error


def test_the_url_chooses_what_is_charted(line, draw):
    dates = {
        "from": f"{FIRST + timedelta(days=7):%Y-%m-%dT%H:%M}",
        "to": f"{FIRST + timedelta(days=10):%Y-%m-%d}",
    }
    app = draw("metrics", range="custom", period="1d", statistic="Maximum", compare="1", feed=FEED, **dates)
    found = traces(app)
    assert (found["Passed"], found["Failed"], found["Period before"]) == ([1, 0, 0], [0, 1, 0], [1, 1, 1])
    assert found["Rows"] == [2, None, None]
    assert "Rows (highest)" in words_on(app)
    assert (app.metric[0].value, app.metric[0].delta) == ("1", "-2")
    timing = traces(draw("metrics", tab="Timing", range="custom", period="1d", **dates))
    assert [value is not None for value in timing["Time to pass"]] == [True, False, False]
    labelled(app.selectbox, "Time zone").set_value("Asia/Tokyo").run()
    assert app.query_params["zone"] in ("Asia/Tokyo", ["Asia/Tokyo"])
    assert "Asia/Tokyo" in words_on(app)


def test_a_wrong_url_falls_back_or_is_explained(line, draw):
    assert len(traces(draw("metrics", range="1w", period="1m", zone="Mars", statistic="p0"))["Passed"]) == 28
    assert "ends after it starts" in words_on(draw("metrics", range="custom", to="0001-01-01"))
    assert "names no bar" in words_on(draw("metrics", behind="failed", at="soon", seconds="60"))


def test_a_bar_of_dispatches_lists_those_in_its_state(line, draw):
    bar = {"tab": "Pipeline", "at": str(int(FIRST.timestamp())), "seconds": "86400"}
    app = draw("metrics", behind="dispatches_under_way", **bar)
    assert "Under way: 1 dispatch in 1 day" in words_on(app)
    assert list(app.dataframe[0].value["Feed"]) == [FEED]
    assert "Succeeded: 0 dispatches" in words_on(draw("metrics", behind="dispatches_succeeded", **bar))


def test_a_download_has_gaps_as_empty_cells_and_no_formula():
    saved = spreadsheet(["=Name", "Rows"], [("=1+1", None), ("é", 0)])
    assert saved.decode() == "\ufeff\u2060=Name,Rows\r\n\u2060=1+1,\r\né,0\r\n"


def test_cloudwatch_is_charted_from_before_the_ledger(draw, moto_s3, monkeypatch):
    settings = {"enabled": True, "endpoint_url": moto_s3, "namespace": "Test/Page"}
    monkeypatch.setenv("FEEDGATE_CLOUDWATCH", json.dumps(settings))
    CloudWatch(CloudWatchSettings(**settings)).put(
        [Datum(Series("FileProcessed"), "Count", FIRST.timestamp(), 1)] * 3
    )
    counts = traces(draw("metrics", tab="CloudWatch"))["FileProcessed"]
    assert (len(counts), sum(counts), set(counts)) == (30, 3, {0, 3})


def test_a_steward_takes_the_suggested_deadline_and_adds_holidays(line, draw):
    app = draw("feeds", feed=FEED, tab="Deadline")
    assert "Its history suggests: Every day at 05:15 (UTC)" in words_on(app)
    labelled(app.toggle, "Expect files").set_value(True).run()
    labelled(app.multiselect, "Holidays").set_value(["2030-12-25, 2030-12-26"]).run()
    click(app, "Save as version 2")
    deadline = line.state().contract.deadline
    assert (deadline.schedule, len(deadline.holidays)) == ("15 5 * * *", 2)
    assert "Not saved yet" not in words_on(app)


def test_a_late_feed_is_on_overview_and_its_grid_until_it_is_excused(line, draw):
    line.expect("0 6 * * *")
    app = draw("overview")
    assert "crm.orders is late" in words_on(app)
    assert "past its deadline" in words_on(app)
    assert len(traces(app)["! Late, not arrived"]) >= 3
    click(app, "Excuse")
    labelled(app.text_input, "Why?").set_value("Their move")
    [button for button in app.button if button.label == "Excuse"][-1].click().run()
    assert "is late" not in words_on(draw("overview"))
    assert "Their move" in words_on(draw("feeds", feed=FEED, tab="Deadline"))


def test_recipients_the_test_button_and_the_snooze(line, draw, monkeypatch):
    with serving(Receiver()) as hook:
        monkeypatch.setenv("FEEDGATE_ALERTS__SLACK_CHANNELS__SALES", hook.url)
        app = draw("feeds", feed=FEED, tab="Alerts")
        labelled(app.multiselect, "Slack channels").set_value(["sales"]).run()
        click(click(app, "Save as version 2"), "Send a test")
    assert [body["text"] for body in hook.bodies] == ["A test alert"]
    click(app, "Snooze").button(key="confirm snooze").click().run()
    app = draw("metrics", tab="Alerts")
    assert "Alerts of crm.orders are snoozed" in words_on(app)
    assert "snoozed" not in words_on(click(app, "End now"))
