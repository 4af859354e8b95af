"""The Metrics page in a real browser, with real Airflow behind it."""

import csv
import time
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from feedgate.actions.run_history import longest_run, run_history
from feedgate.services.airflow import INGEST_DAG, connect
from tests.support.dashboard import press, see, visit
from tests.support.deliveries import deliver, wait_until_in
from tests.support.desk import VIEWER
from tests.support.waiting import wait_for


def total_downloaded(page, column):
    with page.expect_download() as download:
        press(page, "Download")
    periods = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    return sum(int(period[column] or 0) for period in periods)


def click_tallest_bar(page, title):
    bars = page.get_by_role("figure", name=f"{title}, over time").locator(".barlayer path")
    bars.first.wait_for(state="attached")
    bar = max(filter(None, (bar.bounding_box() for bar in bars.all())), key=lambda box: box["height"])
    page.mouse.click(bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] - 2, delay=100)


def test_bars_open_their_files_and_runs_and_the_download_counts_them(product, page):
    workspace, airflow = product.workspace, connect(product.airflow)
    deliver(workspace, "charted_orders_20260101.csv")
    run_id = wait_until_in(workspace, "processed", "charted_orders_20260101.csv").last.by.run
    wait_for(lambda: airflow.run(INGEST_DAG, run_id).finished, "the run to end")
    run = airflow.run(INGEST_DAG, run_id)
    history = run_history(workspace, VIEWER, time.time() - 86_400, time.time())
    assert (INGEST_DAG, run.ended_at.timestamp(), run.seconds, True) in history.runs
    assert longest_run(workspace, datetime.now(UTC) - timedelta(hours=1)) >= run.seconds

    visit(page, product, "metrics", range="3h", feed="charted.orders")
    see(page, "Failures by cause")
    assert total_downloaded(page, "Files: Passed") == 1
    click_tallest_bar(page, "Files")
    see(page, "Passed: 1 file in 5 minutes")
    assert "behind=processed" in page.url
    press(page, "Back to the charts")
    see(page, "Failures by cause")

    page.get_by_role("tab", name="Pipeline").click()
    see(page, INGEST_DAG)
    assert total_downloaded(page, "DAG runs: Succeeded") >= 1
    bar = {"behind": "runs_succeeded", "at": int(run.ended_at.timestamp()), "seconds": 60}
    visit(page, product, "metrics", tab="Pipeline", **bar)
    expect(page.get_by_test_id("stDataFrame").get_by_text("Succeeded").first).to_be_attached()
