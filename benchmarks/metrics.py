"""Times the Metrics page over a million deliveries: fifty feeds, each with a deadline, for fifteen months.

The feeds' checkpoints are generated. The dashboard loads them itself, and draws the real page under AppTest.
Run: python -m benchmarks.metrics [--deliveries N]
"""

import argparse
import gzip
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from feedgate.actions.workspace import open_workspace
from feedgate.contracts.model import Contract
from feedgate.contracts.watching import Deadline
from feedgate.ledger.format import write_label
from feedgate.ledger.records import Author, Version
from feedgate.ledger.state import FeedState
from feedgate.settings import Settings
from feedgate.store import layout
from tests.support.environment import make_environment_safe

TARGET_SECONDS, FEEDS, DAYS, DRAWS = 1.0, 50, 450, 5
CAUSES = ("cut_off", "column_renamed", "type_changed", "resend")
VIEWS = {
    "30 days": {},
    "1 hour": {"range": "1h"},
    "15 months, p99, compared": {
        "range": "15mo",
        "statistic": "p99",
        "compare": "1",
        "zone": "Europe/Berlin",
    },
    "15 months' timing, compared": {"tab": "Timing", "range": "15mo", "compare": "1"},
    "15 months by day, one feed": {"range": "15mo", "period": "1d", "feed": "partner0.table0"},
    "the scorecard of a whole month": {"tab": "Scorecard"},
    "15 months by day": {"range": "15mo", "period": "1d"},
}


def delivery(feed: str, number: int, at: datetime, chance: random.Random, truth: Counter) -> dict:
    [outcome] = chance.choices(("passed", "failed", "duplicate"), (95, 3, 2))
    judged, rows = at + timedelta(seconds=chance.lognormvariate(1.5, 1.3)), chance.randrange(10, 5000)
    first = {
        "entry": 1,
        "by": {"actor": "system", "at": judged.isoformat()},
        "outcome": outcome,
        "seconds": 0.03,
    }
    attempts = [first]
    if outcome == "failed":
        fixed = {"actor": "system", "at": (judged + timedelta(hours=chance.uniform(0, 3))).isoformat()}
        attempts = [
            first | {"cause": {"code": chance.choice(CAUSES)}},
            first | {"by": fixed, "outcome": "passed"},
        ]
    truth.update(
        Processed=outcome != "duplicate", Failed=outcome == "failed", Duplicates=outcome == "duplicate"
    )
    truth["Rows"] += rows * (outcome != "duplicate")
    path, day = f"{feed}/{number}.csv", at.date().isoformat()
    arrival = {"id": f"{feed}-{number}", "origin": f"incoming/{path}", "arrived_at": at.isoformat()}
    return {
        "arrival": arrival | {"data_date": day, "period": day},
        "key": f"processed/{path}",
        "size": rows * 80,
        "sha256": None,
        "row_count": rows,
        "attempts": attempts,
    }


def generate(folder: str, deliveries: int) -> Counter:
    store, chance, truth = open_workspace(Settings(store=folder)).store, random.Random(7), Counter()
    write_label(store)
    end, each = datetime.now(UTC) - timedelta(hours=8), deliveries // FEEDS
    start = end - timedelta(days=DAYS - 7)
    for n in range(FEEDS):
        feed = f"partner{n // 4}.table{n}"
        contract = Contract(feed=feed, deadline=Deadline(schedule="0 * * * *" if n % 5 == 0 else "0 6 * * *"))
        state = FeedState(
            feed=feed, number=1, versions=[Version(contract=contract, by=Author(actor="system", at=start))]
        )
        files = (
            delivery(feed, i, start + (end - start) * (i + chance.random()) / each, chance, truth)
            for i in range(each)
        )
        record = state.model_dump(mode="json") | {
            "deliveries": {file["arrival"]["id"]: file for file in files}
        }
        store.write(layout.HEADS + feed, gzip.compress(json.dumps(record).encode(), 1))
    return truth


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=1_000_000)
    deliveries = parser.parse_known_args()[0].deliveries
    make_environment_safe()
    from streamlit import config
    from streamlit.testing.v1 import AppTest

    from feedgate.ui.desk import deployment
    from tests.support.dashboard import APP

    config.set_option("server.address", "127.0.0.1")
    config.set_option("logger.level", "error")
    with tempfile.TemporaryDirectory() as folder:
        truth = generate(folder, deliveries)
        os.environ["FEEDGATE_STORE"] = folder
        started = time.perf_counter()
        workspace, refresher = deployment()
        while len(workspace.index.listed) < len(layout.PLACES):
            refresher.look(0)
            assert not refresher.error, refresher.error
            time.sleep(0.5)
        print(f"{deliveries:,} deliveries, loaded once at start in {time.perf_counter() - started:.0f} s")
        last_month = f"{datetime.now(UTC).replace(day=1) - timedelta(days=1):%Y-%m}"
        medians = []
        for name, parameters in VIEWS.items():
            app = AppTest.from_file(APP, default_timeout=300).switch_page("pages/metrics.py")
            app.query_params.update(parameters | {"month": last_month})
            seconds, cpu = [], time.process_time()
            for _ in range(DRAWS):
                started = time.perf_counter()
                app.run()
                seconds.append(time.perf_counter() - started)
                faults = [fault.value for fault in (*app.exception, *app.error)]
                assert not faults, faults
                assert app.get("plotly_chart") or len(app.dataframe[0].value) == -(-FEEDS // 4)
            medians.append(statistics.median(seconds))
            cpu = (time.process_time() - cpu) / DRAWS
            print(f"  {name:32} median {medians[-1]:.2f} s, slowest {max(seconds):.2f} s, CPU {cpu:.2f} s")
        shown = {metric.label: metric.value for metric in app.metric if metric.label in truth}
        assert shown == {label: f"{count:,}" for label, count in truth.items()}, (shown, truth)
        refresher.stop()
    print(f"Target: under {TARGET_SECONDS:.0f} s. The totals on the page equal those generated.")
    return 0 if max(medians) < TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
