"""The Metrics page in a real browser, with real Airflow behind it."""

import csv
import time
from datetime import UTC, datetime, timedelta

from feedgate.actions.run_history import longest_run, run_history
from feedgate.services.airflow import INGEST_DAG, connect
from tests.support.dashboard import press, see, visit
from tests.support.deliveries import deliver, wait_until_in
from tests.support.desk import VIEWER
from tests.support.waiting import wait_for


def test_a_bar_opens_its_file_and_the_download_has_its_run(product, page):
    workspace, airflow = product.workspace, connect(product.airflow)
    deliver(workspace, "charted_orders_20260101.csv")
    run_id = wait_until_in(workspace, "processed", "charted_orders_20260101.csv").last.by.run
    wait_for(lambda: airflow.run(INGEST_DAG, run_id).finished, "the run to end")
    run = airflow.run(INGEST_DAG, run_id)
    history = run_history(workspace, VIEWER, time.time() - 86_400, time.time())
    assert (INGEST_DAG, run.ended_at.timestamp(), run.seconds, True) in history.runs
    assert longest_run(workspace, datetime.now(UTC) - timedelta(hours=1)) >= run.seconds

    visit(page, product, "metrics", range="3h", feed="charted.orders")
    see(page, INGEST_DAG)
    with page.expect_download() as download:
        press(page, "Download")
    periods = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert sum(int(period["Files: Processed"]) for period in periods) == 1
    assert sum(int(period["DAG runs: Succeeded"] or 0) for period in periods) >= 1

    boxes = [
        bar.bounding_box() for bar in page.locator(".js-plotly-plot").first.locator(".barlayer path").all()
    ]
    bar = max(filter(None, boxes), key=lambda box: box["height"])
    page.mouse.click(bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2, delay=100)
    see(page, "Processed: 1 file in 5 minutes")
    assert "behind=processed" in page.url
    press(page, "Back to the charts")
    see(page, "Failures by cause")
