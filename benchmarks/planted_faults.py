"""Measures the flags for unusual deliveries on generated histories. Every file is really read and judged.

Run: python -m benchmarks.planted_faults [--feeds N] [--seed N]
"""

import argparse
import math
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from feedgate.actions.workspace import open_workspace
from feedgate.intake import clean
from feedgate.intake.verdict import Candidate, decide
from feedgate.ledger.records import Arrival, Author
from feedgate.ledger.sketches import UNUSUAL
from feedgate.ledger.state import FeedState
from feedgate.settings import Settings

DAYS, LEARNING_DAYS = 112, 14
FAULTS = {"halved": 0.03, "doubled": 0.03, "nulls": 0.01, "category": 0.01, "range": 0.01}
COLUMN_OF = {"halved": None, "doubled": None, "nulls": "note", "category": "status", "range": "amount"}
LEAST_CAUGHT, MOST_FALSE = 0.95, 0.01
WEEKS = ((1,) * 7, (1, 1, 1, 1, 1, 0.5, 0.4), (1, 1, 1, 1, 1, 0, 0), (2.2, 1, 1, 1, 1.2, 0.3, 0.3))


@dataclass
class Habits:
    rows: float
    week: tuple[float, ...]
    growth: float  # A day.
    noise: float  # The deviation of the volume's logarithm, beside the chance of counting.
    null_rate: float
    tail: float


def habits(chance: np.random.Generator, noise: tuple[float, float]) -> Habits:
    return Habits(
        rows=math.exp(chance.uniform(math.log(100), math.log(5000))),
        week=WEEKS[chance.integers(len(WEEKS))],
        growth=chance.uniform(-0.002, 0.004),
        noise=chance.uniform(*noise),
        null_rate=chance.uniform(0, 0.3),
        tail=chance.uniform(0.3, 1.2),
    )


def table(chance: np.random.Generator, feed: Habits, rows: int, fault: str | None) -> pa.Table:
    status = chance.choice(["paid", "sent", "open", "disputed"], rows, p=[0.6, 0.3, 0.098, 0.002])
    if fault == "category":
        status = np.where(chance.random(rows) < 0.1, f"new {chance.integers(10**6)}", status)
    null_rate = feed.null_rate * chance.uniform(0.85, 1.15) + 0.4 * (fault == "nulls")
    amount = chance.lognormal(4, feed.tail, rows) * (100 if fault == "range" else 1)
    return pa.table(
        {
            "order_id": chance.integers(10**8, 10**9, rows),
            "status": status,
            "amount": amount.round(2),
            "quantity": chance.geometric(0.4, rows),
            "margin": chance.normal(5, 20, rows).round(2),
            "note": pa.array([f"n{n}" for n in range(rows)], mask=chance.random(rows) < null_rate),
        }
    )


def measure(feeds: int, seed: int, noise: tuple[float, float], folder: Path) -> tuple[Counter, Counter]:
    """How many deliveries there were of each kind, and how many of them were flagged."""
    workspace, path = open_workspace(Settings(store=str(folder / "store"))), folder / "file.csv"
    chance, sent, flagged = np.random.default_rng(seed), Counter(), Counter()
    for _ in range(feeds):
        feed, state = habits(chance, noise), FeedState(feed="shop.orders")
        for number in range(DAYS):
            day = date(2026, 1, 1) + timedelta(days=number)
            if not (usual := feed.rows * feed.week[day.weekday()] * math.exp(feed.growth * number)):
                continue
            fault = [*FAULTS, None][chance.choice(6, p=[*FAULTS.values(), 1 - sum(FAULTS.values())])]
            rows = chance.poisson(usual * chance.lognormal(0, feed.noise))
            rows = round(rows * {"halved": 0.5, "doubled": 2}.get(fault, 1))
            pyarrow.csv.write_csv(table(chance, feed, rows, fault), path)
            columns = judge(workspace, state, path, day)
            if number >= LEARNING_DAYS:
                sent[fault] += 1
                flagged[fault] += COLUMN_OF[fault] in columns if fault else bool(columns)
    return sent, flagged


def judge(workspace, state: FeedState, path: Path, day: date) -> list[str | None]:
    """The columns flagged. A flagged file passes, so planted faults stay in the history."""
    at, key = datetime.combine(day, time(6), UTC), f"incoming/shop_orders_{day}.csv"
    arrival = Arrival(id=str(day), origin=key, arrived_at=at, data_date=day, period=str(day))
    with clean.read_under(workspace, state.contract, path) as reading:
        verdict = decide(
            state, Candidate(arrival, key, 0, str(day)), lambda: reading.profile, lambda: None, lambda *_: ()
        )
    assert verdict.judged.outcome == "passed", verdict.judged.problems
    for event in verdict.events:
        state.apply(event, Author(actor="benchmark", at=at), 1)
    return [problem.column for problem in verdict.judged.problems if problem.code == UNUSUAL]


def report(title: str, sent: Counter, flagged: Counter) -> bool:
    print(title)
    for kind in (*FAULTS, None):
        share = flagged[kind] / max(sent[kind], 1)
        print(f"  {kind or 'no fault':10}{flagged[kind]:5} of {sent[kind]:5} flagged  {share:6.1%}")
    caught = (flagged["halved"] + flagged["doubled"]) / (sent["halved"] + sent["doubled"])
    false = flagged[None] / sent[None]
    print(f"  volumes caught {caught:.1%}, false alarms {false:.2%}")
    return caught >= LEAST_CAUGHT and false < MOST_FALSE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2026)
    options = parser.parse_known_args()[0]
    with tempfile.TemporaryDirectory() as folder:
        usual = measure(options.feeds, options.seed, (0.02, 0.12), Path(folder))
        noisy = measure(options.feeds // 4, options.seed + 1, (0.15, 0.25), Path(folder))
    is_met = report("Volumes that vary by 2% to 12% from day to day", *usual)
    report("For comparison, by 15% to 25%, where a halving is near the noise", *noisy)
    print(f"Targets: {LEAST_CAUGHT:.0%} of volumes caught, and false alarms under {MOST_FALSE:.0%}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
