import random
import uuid
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from feedgate.actions import decisions, expecting, metrics, overview
from feedgate.actions.alert_checks import check_cloudwatch
from feedgate.actions.metrics import Question
from feedgate.actions.watching import cloudwatch
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import Actor, Role
from feedgate.ledger.state import FeedState
from feedgate.monitoring.periods import periods_of
from feedgate.monitoring.publishing import points_owed
from feedgate.monitoring.scorecard import Score
from feedgate.monitoring.series import STATISTICS, aggregated
from feedgate.outbox.box import Outbox
from feedgate.services.cloudwatch import Datum, Series, usable_period
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, VIEWER, Desk
from tests.support.history import BROKEN, Timeline, at, rows

GREENWICH, BERLIN = ZoneInfo("UTC"), ZoneInfo("Europe/Berlin")
DAYS = periods_of(at("01-04 00:00"), at("01-08 00:00"), "1d", GREENWICH)


@pytest.fixture
def line(tmp_path):
    line = Timeline(tmp_path)
    line.expect("0 6 * * *")
    line.send("01-04 05:00", "crm_orders_20260104.csv", rows(4, 10))
    line.send("01-04 05:10", "erp_stock_20260104.csv", rows(4, 30))
    line.send("01-04 05:20", "crm_orders_20260104.csv", rows(4, 10))
    line.send("01-05 05:00", "crm_orders_20260105.csv", BROKEN)
    line.send("01-07 05:00", "crm_orders_20260105.csv", rows(5, 20))
    line.send("01-07 05:30", "crm_orders_20260107.csv", "id,total\n1,2\n")
    line.go("01-07 12:00")
    return line


def figures(line, periods=DAYS, actor=VIEWER, **asked):
    return metrics.figures(line.workspace, actor, Question(periods, **asked))


def test_counts_are_zero_and_all_else_is_a_gap_where_nothing_happened(line):
    found = figures(line)
    assert {name: found.series[name] for name in ("processed", "failed", "duplicate", "rows")} == {
        "processed": [2, 0, 0, 1],
        "failed": [0, 1, 0, 1],
        "duplicate": [1, 0, 0, 0],
        "rows": [40, None, None, 20],
    }
    assert found.series["success_rate"] == [1, 0, None, 0.5]
    assert found.series["time_to_processed"] == [5, None, None, 5]
    assert found.series["time_held"] == [None, None, None, 2 * 86_400]
    assert sorted(found.causes.values()) == [[0, 0, 0, 1], [0, 1, 0, 0]]
    assert (found.totals["processed"], found.totals["success_rate"]) == (3, pytest.approx(4 / 6))
    assert figures(line, DAYS.before()).totals["processed"] == 0


def test_each_statistic_is_of_the_files_in_a_period(line):
    expected = dict(zip(STATISTICS, (40, 20, 10, 30, 20, 29, 29.8), strict=True))
    points = [(DAYS.edges[0], 10), (DAYS.edges[0], 30)]
    assert {s: figures(line, statistic=s).series["rows"][0] for s in STATISTICS} == pytest.approx(expected)
    assert {s: aggregated(points, DAYS, s)[0] for s in STATISTICS} == pytest.approx(expected)


def test_figures_and_files_are_those_of_the_feeds_asked_for_and_allowed(line):
    limited = Actor("erp", Role.VIEWER, ("erp.*",))
    assert figures(line, feeds=(FEED,)).totals["rows"] == 30
    assert figures(line, actor=limited).totals["processed"] == 1
    assert figures(line, actor=limited, feeds=(FEED,)).totals["processed"] == 0
    behind = metrics.files_behind(line.workspace, limited, "processed", *DAYS.edges[:2], (), 10)
    assert [row.feed for row in behind] == ["erp.stock"]


def test_a_released_file_counts_as_failed_then_and_processed_now(line):
    line.accept(line.state().held()[0])
    found = figures(line)
    assert (found.series["failed"][-1], found.series["processed"][-1]) == (1, 2)
    changes = metrics.schema_changes(line.workspace, VIEWER, Question(DAYS))
    assert changes == {3: ["crm.orders: amount is now optional and Added total (whole number)"]}


def test_backlog_and_oldest_wait_agree_with_counting_by_the_minute(tmp_path):
    line, chance, waits, waiting = Timeline(tmp_path), random.Random(3), [], []
    for number in range(24):
        line.clock += timedelta(seconds=chance.choice((20, 170, 1300)))
        if number % 6 == 4:
            line.ingest()
            waits += [(since, line.clock.timestamp()) for since in waiting]
            waiting = []
        else:
            line.land(f"crm_orders_{number}.csv", rows(number))
            waiting.append(line.clock.timestamp())
    now = line.go(line.clock + timedelta(minutes=20)).timestamp()
    waits += [(since, now + 1e-6) for since in waiting]
    line.workspace.index.refresh()
    periods = periods_of(at("01-01 00:30"), line.clock, "5m", GREENWICH)
    found = figures(line, periods).series
    for number, (start, end) in enumerate(pairwise(periods.edges)):
        minutes = [minute for minute in range(start, end, 60) if minute <= now]
        assert found["backlog"][number] == max(sum(a <= m < b for a, b in waits) for m in minutes)
        ages = [min(b, end) - a for a, b in waits if a < end and b >= start]
        assert found["oldest_waiting"][number] == (pytest.approx(max(ages), abs=0.01) if ages else None)


def test_days_follow_the_zones_clock_changes(desk):
    spring = periods_of(at("03-28 00:00"), at("03-30 12:00"), "1d", BERLIN)
    autumn = periods_of(at("10-24 23:00"), at("10-25 03:00"), "1h", BERLIN)
    assert [(end - start) / 3600 for start, end in pairwise(spring.edges)] == [24, 23, 24]
    assert [start.hour for start in autumn.starts] == [1, 2, 2, 3]
    for moment in (edge + nudge for edge in spring.edges[1:-1] for nudge in (-1, 0)):
        assert desk.workspace.index.query(f"SELECT {spring.number_sql(str(moment))}") == [
            (spring.number_of(moment),)
        ]


def test_the_scorecard_leaves_out_excused_days(line):
    expecting.excuse(line.workspace, STEWARD, FEED, [date(2026, 1, day) for day in (1, 2, 3)], "Not live yet")
    decisions.dismiss(line.workspace, STEWARD, FEED, [line.state().held()[0].id], "Wrong export")
    assert metrics.scores(line.workspace, VIEWER, date(2026, 1, 1), GREENWICH, (), False) == [
        Score(
            "crm", due=4, on_time=1, excused=3, files=5, right_first_time=3, fixed=1, seconds_to_fix=172_800
        ),
        Score("erp", due=0, on_time=0, excused=0, files=1, right_first_time=1),
    ]
    assert metrics.scores(line.workspace, VIEWER, date(2025, 12, 1), GREENWICH, (), False) == []


@pytest.fixture
def published(tmp_path, moto_s3):
    settings = {"enabled": True, "endpoint_url": moto_s3, "namespace": f"Test/{uuid.uuid4().hex}"}
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
    return lambda **changes: Timeline(tmp_path, start, cloudwatch=settings | changes)


@pytest.mark.parametrize(
    ("feeds", "dimensions"), [((), ()), (("café.stock",), (("Feed", "caf%C3%A9.stock"),))]
)
def test_what_is_published_reads_back_equal_to_the_ledger(published, feeds, dimensions):
    line = published(per_feed=bool(feeds))  # Apart, since moto adds series up where CloudWatch does not.
    start = line.clock
    for number, content in enumerate((rows(1, 10), rows(2, 30), rows(2, 30), BROKEN, "id,total\n1,2\n")):
        last = line.send(start + timedelta(minutes=25 * number), f"crm_orders_{number}.csv", content)
    line.send(line.clock, "café_stock.csv", rows(3, 7))
    line.go(start + timedelta(minutes=130))
    line.retry(last)  # It fails again, which is no new failure.
    line.accept(last)
    line.tick()
    assert Outbox(line.store).open("cloudwatch") == []

    periods = periods_of(start, line.clock, "1h", GREENWICH)
    pairs = {
        "processed": ("FileProcessed", "Sum"),
        "failed": ("FileFailed", "Sum"),
        "duplicate": ("FileDuplicate", "Sum"),
        "rows": ("RowsProcessed", "Maximum"),
        "bytes": ("BytesProcessed", "Sum"),
        "time_to_processed": ("TimeToProcessed", "Average"),
    }
    for name, (metric, statistic) in pairs.items():
        [points], _ = metrics.cloudwatch_points(
            line.workspace, VIEWER, [(Series(metric, dimensions), statistic)], periods
        )
        ours = figures(line, periods, statistic=statistic, feeds=feeds).series[name]
        assert points == {when: value for when, value in zip(periods.starts, ours, strict=True) if value}
        assert points or (feeds and name in ("failed", "duplicate"))
    assert Series("RowsProcessed") in metrics.cloudwatch_series(line.workspace, VIEWER)


def test_only_totals_are_published_by_default(published):
    line = published()
    line.send(line.clock, "crm_orders.csv", rows(1))
    line.tick()
    series = metrics.cloudwatch_series(line.workspace, VIEWER)
    assert (len(series), any(one.dimensions for one in series)) == (8, False)
    assert check_cloudwatch(line.workspace).state == "ok"


def test_an_outage_of_cloudwatch_keeps_points_for_as_long_as_it_takes_them(published):
    line = published(endpoint_url="not an address")
    line.send(line.clock, "crm_orders.csv", rows(1))
    line.tick()
    assert {envelope.error[:31] for envelope in Outbox(line.store).open("cloudwatch")} == {
        "CloudWatch could not be reached"
    }
    later = published()
    later.tick(line.clock + timedelta(days=14))
    closed = Outbox(line.store).closed("cloudwatch", 9)
    assert sorted(envelope.state for envelope in closed) == ["cancelled", "cancelled", "sent"]


def test_a_large_put_is_cut_to_the_documented_limits(published):
    line, calls = published(), []
    client, start = cloudwatch(line.workspace), line.clock
    client._client.meta.events.register("provide-client-params.*.*", lambda params, **_: calls.append(params))
    client.put([Datum(Series("Rows"), "Count", start.timestamp(), n) for n in range(1200)])
    assert [[len(metric["Values"]) for metric in call["MetricData"]] for call in calls] == [
        [150] * 6 + [100],
        [150, 50],
    ]
    assert client.read([(Series("Rows"), "Sum")], start, start + timedelta(hours=1), 60) == [
        {start: sum(range(1200))}
    ]


@pytest.mark.parametrize(("days", "seconds"), [(14, 60), (16, 300), (64, 3600)])
def test_the_period_fits_what_cloudwatch_still_keeps(days, seconds):
    assert usable_period(60, at("06-01 00:00") - timedelta(days=days), at("06-01 00:00")) == seconds


def test_rows_set_aside_count_in_no_figure(tmp_path):
    line = Timeline(tmp_path)
    line.send("01-04 05:00", "crm_orders_20260104.csv", "sku,qty\nK1,4\n")
    line.edit(rules=(Rule(name="Positive", kind="range", columns=("qty",), minimum="0", action="set_aside"),))
    parted = line.send("01-05 05:00", "crm_orders_20260105.csv", "sku,qty\nK2,5\nK3,-5\nK4,6\n")
    assert overview.figures_of_day(line.workspace, VIEWER, date(2026, 1, 5)).rows == 2
    assert figures(line).series["rows"][1] == 2
    entry = line.workspace.ledger.entry(FEED, parted.last.entry)
    [message] = points_owed(Settings(cloudwatch={"enabled": True}), FeedState(feed=FEED), entry, line.state())
    assert [value for name, _, value in message.payload["points"] if name == "RowsProcessed"] == [2]


@pytest.mark.parametrize(("header", "failures"), [("sku,qty", 0), ("sku,amount", 1)])
def test_cloudwatch_counts_a_file_once_however_often_it_changes_feed(tmp_path, header, failures):
    desk = Desk(Settings(store=str(tmp_path / "store"), cloudwatch={"enabled": True}))
    desk.daily(1, f"{header}\nK1,4\n")
    desk.deliver("erp_stock_20260101.csv", "sku,qty\nK1,4\n")
    stray = desk.daily(2, "sku,qty\nK2,5\n")
    for feed, to_feed in pairwise((FEED, "erp.stock", FEED)):
        desk.reprocess(decisions.reassign(desk.workspace, STEWARD, feed, [stray.id], to_feed))
    owed = Outbox(desk.store).open("cloudwatch")
    names = [name for envelope in owed for name, *_ in envelope.message.payload["points"]]
    assert (names.count("FileProcessed"), names.count("FileFailed")) == (3, failures)
