"""Times the Runs page in Chromium, over a real Airflow that has 5,000 runs.

Run: python -m benchmarks.runs [--runs N] [--draws N]
"""

import argparse
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from feedgate.runs import Runs
from feedgate.services.airflow import REPORT_DAG
from tests.support.browser import chromium, new_page
from tests.support.environment import make_environment_safe
from tests.support.product import running_product
from tests.support.programs import MissingProgramError

TARGET_SECONDS = 1.0
FAILS_EVERY = 10
IDLE = '[data-test-script-state="notRunning"]'


def copy_run(database: Path, run_id: str, copies: int) -> None:
    """Airflow would need an hour to make them, so a real run's row, and its task's, are copied."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        connection.execute(
            "CREATE TEMP TABLE numbers AS WITH RECURSIVE n(n) AS "
            "(SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < ?) SELECT n FROM n",
            [copies],
        )
        common = {"run_id": "'copy_' || n", "state": f"iif(n % {FAILS_EVERY}, 'success', 'failed')"}
        for table, new_id in (("dag_run", "NULL"), ("task_instance", "lower(hex(randomblob(16)))")):
            names = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join({"id": new_id, **common}.get(name, f'"{name}"') for name in names)
            connection.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table}, numbers WHERE run_id = ?", [run_id]
            )


def measure(runs: int, draws: int) -> dict[str, list[float]]:
    """From the click to the end of the draw, which must show the right answer."""
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder, running_product(Path(folder)) as product:
        client = Runs(product.settings)
        real = client.wait(client.trigger("report"), timeout=120)
        copy_run(product.home / "airflow" / "airflow.db", real.run_id, runs - 1)
        if (total := len(_run_ids(product.home))) != runs:
            raise RuntimeError(f"Airflow has {total} runs, not {runs}.")
        with chromium() as browser, new_page(browser) as page:
            page.set_default_timeout(60_000)

            def timed(what: str, target, shows) -> None:
                started = time.perf_counter()
                target.click()
                shows.wait_for(state="attached")
                page.wait_for_selector(IDLE)
                seconds.setdefault(what, []).append(time.perf_counter() - started)

            def link(name: str):
                return page.get_by_test_id("stSidebarNav").get_by_role("link", name=name)

            page.goto(f"{product.dashboard_url}/runs")  # The browser loads its scripts once.
            page.get_by_test_id("stDataFrame").wait_for()
            for _ in range(draws):
                link("Schemas").click()
                page.get_by_role("heading", name="Schemas").wait_for()
                page.wait_for_selector(IDLE)
                timed("Opening the page", link("Runs"), page.get_by_text(f"copy_{runs - 1}", exact=True))
                failed = page.get_by_text(f"{(runs - 1) // FAILS_EVERY:,} runs", exact=True)
                timed(
                    "Showing the failed runs",
                    page.locator(".st-key-url-state").get_by_text("Failed", exact=True),
                    failed,
                )
    return seconds


def _run_ids(home: Path) -> list[tuple[str]]:
    with closing(sqlite3.connect(home / "airflow" / "airflow.db", timeout=60)) as connection:
        return connection.execute("SELECT run_id FROM dag_run WHERE dag_id = ?", [REPORT_DAG]).fetchall()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--draws", type=int, default=7)
    options = parser.parse_args()
    make_environment_safe()
    try:
        seconds = measure(options.runs, options.draws)
    except MissingProgramError as error:
        print(error, file=sys.stderr)
        return 2
    for what, each in seconds.items():
        print(
            f"{what}, {options.runs:,} runs: median {statistics.median(each):.2f} s, "
            f"fastest {min(each):.2f} s, slowest {max(each):.2f} s"
        )
    is_met = max(map(statistics.median, seconds.values())) < TARGET_SECONDS
    print(f"The target of {TARGET_SECONDS:.0f} s is {'met' if is_met else 'MISSED'}.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
