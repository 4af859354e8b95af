"""Counts the S3 requests of deployments that have nothing to do."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.burst import land
from benchmarks.history import store_with
from benchmarks.s3_meter import in_words, metered
from feedgate.store import layout
from tests.support.desk import Desk, s3_settings
from tests.support.product import FEEDGATE, running_product
from tests.support.waiting import wait_for

HISTORIES = ((20, 2), (20_000, 50))  # Deliveries, feeds.
_SETTLE_SECONDS = 5


def report_idle(endpoint: str, minutes: int) -> None:
    """All four run side by side, each behind a meter of its own. No one opens a dashboard."""
    stores = {history: _bucket_with(endpoint, *history) for history in HISTORIES}
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        meters, starting = {}, []
        for history, store in stores.items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            meter = meters["Airflow's watcher and tick", history] = stack.enter_context(metered(endpoint))
            product = running_product(folder, store, endpoint=meter.endpoint)
            starting.append(pool.submit(stack.enter_context, product))
            meter = meters["ingest --watch", history] = stack.enter_context(metered(endpoint))
            variables = os.environ | {"FEEDGATE_S3__ENDPOINT_URL": meter.endpoint}
            command = [*FEEDGATE, "ingest", "--watch", "--json", f"--store={store}"]
            watcher = stack.enter_context(subprocess.Popen(command, cwd=folder, env=variables))
            stack.callback(watcher.kill)
        for started in starting:
            started.result()
        for meter in meters.values():
            meter.take()
            wait_for(meter.take, "a look at the store")
        time.sleep(_SETTLE_SECONDS)
        for meter in meters.values():
            meter.take()
        time.sleep(60 * minutes)
        counts = {name: m.take() for name, m in meters.items()}
    for (name, (deliveries, feeds)), requests in sorted(counts.items()):
        assert requests["LIST"], f"{name} was not watching."
        print(f"  {name}, {deliveries:,} deliveries in {feeds} feeds: {in_words(requests, minutes)}")


def _bucket_with(endpoint: str, deliveries: int, feeds: int) -> str:
    """The history's ledger, without its files."""
    root, desk = store_with(deliveries, feeds), Desk(s3_settings(endpoint))
    paths = (path for path in (root / layout.PRIVATE).rglob("*") if path.is_file())
    land(desk, {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}, prefix="")
    assert len(desk.again().workspace.ledger.feeds()) == feeds
    return desk.workspace.settings.store_location
