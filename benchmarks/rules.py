"""Times twelve rules on a CSV file against Frictionless and pandera, each in a process of its own.

Run: python -m benchmarks.rules [--rows N] [--runs N] [--skip-frictionless]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.rule_checkers import CURRENCIES, STATUSES, contract
from feedgate.contracts.rules.engine import Engine
from feedgate.core.database import connect_offline
from tests.support.environment import make_environment_safe

TARGETS = {"Frictionless": 10, "the faster pandera": 2}
TOOLS = {
    "feedgate": "Feedgate, as it judges a delivery",
    "feedgate_engine": "Feedgate's rules on DuckDB's reader",
    "pandera_polars": "pandera, Polars",
    "pandera_pandas": "pandera, pandas",
    "frictionless": "Frictionless",
}
FAULT_EVERY = 10_000


def write_orders(path: Path, rows: int) -> dict[str, int]:
    """Gives how many rows break each rule. Every rule but the row count is broken, each on rows of its own."""
    names = [rule.name for rule in contract(rows).rules if rule.kind != "row_count"]
    places = {name: 800 * (number + 1) for number, name in enumerate(names)}

    def unless(name: str, bad: str, good: str) -> str:
        return f"if(i % {FAULT_EVERY} = {places[name]}, {bad}, {good})"

    def one_of(values: list[str], seed: int) -> str:
        return f"{values}[1 + (hash(i, {seed}) % {len(values)})::INT]"

    status = unless("allowed_values:status", "'lost'", one_of(STATUSES, 1))
    columns = {
        "order_id": unless("unique:order_id", "i - 1", "i") + " + 10000000",
        "customer": unless(
            "not_null:customer", "NULL", "'customer' || hash(i, 2) % 200000 || '@example.com'"
        ),
        "sku": unless("pattern:sku", "'k123'", "'K-' || (10000 + hash(i, 3) % 50000)"),
        "status": unless("not_null:status", "NULL", status),
        "currency": unless("allowed_values:currency", "'XXX'", one_of(CURRENCIES, 4)),
        "country": unless("length:country", "'DEU'", one_of(["DE", "FR", "GB", "US"], 5)),
        "quantity": unless("range:quantity", "0", "1 + hash(i, 6) % 20"),
        "amount": unless("range:amount", "-1.25", "(hash(i, 7) % 90000 / 100)::DECIMAL(9, 2)"),
        "ordered_on": unless(
            "range:ordered_on", "DATE '2024-06-01'", "DATE '2025-01-01' + (hash(i, 8) % 365)::INT"
        ),
        "shipped_on": "ordered_on + " + unless("comparison:shipped_on", "-1", "(hash(i, 9) % 5)::INT"),
    }
    select = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
    connect_offline().sql(f"SELECT {select} FROM range({rows}) t(i)").write_csv(str(path))
    return {name: len(range(place, rows, FAULT_EVERY)) for name, place in places.items() if place < rows}


def run(tool: str, path: Path, rows: int, planted: dict[str, int]) -> tuple[float, float]:
    """Seconds for the whole process, and for its work without imports."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.rule_checkers", tool, str(path), str(rows)]
    reply = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if reply["failed"] != planted:
        sys.exit(f"{TOOLS[tool]} found {reply['failed']}, but the file has {planted}.")
    return time.perf_counter() - started, reply["seconds"]


def show_cost_of_more_rules(path: Path, rows: int) -> None:
    connect_offline().read_csv(str(path)).write_parquet(str(typed := path.with_suffix(".parquet")))
    twelve = contract(rows).rules
    on_rows = [rule for rule in twelve if rule.kind not in ("unique", "row_count")]
    stricter = [rule.but(name=f"{rule.name} 2", **_other_bounds(rule)) for rule in on_rows]
    sets = {
        "one range rule": on_rows[2:3],
        "one pattern": on_rows[7:8],
        "twenty rules on single rows": on_rows + stricter,
    }
    with Engine() as engine:
        for name, rules in (sets | {"the twelve": twelve}).items():
            times = []
            for _ in range(3):
                started = time.perf_counter()
                engine.run(rules, typed)
                times.append(time.perf_counter() - started)
            print(f"On the typed file, {name}: {statistics.median(times):.2f} s")


def _other_bounds(rule) -> dict[str, object]:
    """So that the database cannot answer two rules with one test."""
    return {
        "not_null": {"columns": ({"customer": "sku", "status": "amount"}.get(rule.columns[0]),)},
        "allowed_values": {"values": (*rule.values, "other")},
        "pattern": {"pattern": "K-[1-5].*"},
        "length": {"maximum": "3"},
        "comparison": {"operator": "<>"},
        "range": {"maximum": "2026-01-01" if rule.columns == ("ordered_on",) else "5000"},
    }[rule.kind]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--skip-frictionless", action="store_true")
    options = parser.parse_args()
    make_environment_safe()
    tools = [tool for tool in TOOLS if tool != "frictionless" or not options.skip_frictionless]
    times: dict[str, list[tuple[float, float]]] = {tool: [] for tool in tools}
    with tempfile.TemporaryDirectory() as folder:
        planted = write_orders(path := Path(folder, "orders.csv"), options.rows)
        print(
            f"Twelve rules on {options.rows:,} rows ({path.stat().st_size / 1e6:.0f} MB); median of {options.runs}"
        )
        for number in range(options.runs):
            for tool in tools:
                if tool != "frictionless" or not number:  # It takes about a minute, so it runs once.
                    times[tool].append(run(tool, path, options.rows, planted))
        show_cost_of_more_rules(path, options.rows)
    whole, work = ({tool: statistics.median(run[n] for run in times[tool]) for tool in tools} for n in (0, 1))
    print(f"Every tool found the same {sum(planted.values()):,} faults.\n{'':38}process  without imports")
    for tool in tools:
        print(f"{TOOLS[tool]:38}{whole[tool]:6.2f} s {work[tool]:6.2f} s")
    peers = {
        "Frictionless": whole.get("frictionless"),
        "the faster pandera": min(whole["pandera_polars"], whole["pandera_pandas"]),
    }
    are_met = []
    for peer, seconds in peers.items():
        if seconds:
            are_met.append((ratio := seconds / whole["feedgate"]) >= TARGETS[peer])
            print(
                f"Against {peer}: {ratio:.1f}x, target {TARGETS[peer]}x, {'met' if are_met[-1] else 'MISSED'}. "
                f"On DuckDB's reader: {seconds / whole['feedgate_engine']:.1f}x."
            )
    return 0 if all(are_met) else 1


if __name__ == "__main__":
    sys.exit(main())
