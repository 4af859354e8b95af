"""Loads into a real PostgreSQL: Feedgate, dlt in its set-ups, and a bare COPY pipe as the limit.

Each contender is a whole process, start-up included. Feedgate's time covers all three stages with their checks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from feedgate.actions.decisions import withdraw
from feedgate.contracts.model import FeedTable
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, Desk
from tests.support.environment import make_environment_safe
from tests.support.postgres import Database, postgres_server
from tests.support.product import FEEDGATE
from tests.support.programs import ROOT, find_postgres

SIZES = (3_099_596, 2_765_956, 6_319_547, 805_159)
CSV_FILES, CSV_ROWS = 4, 500_000
TARGET_RATIO, MEMORY_LIMIT_MB = 2, 600
PARTS = ("first", "again", "pipe", "dlt", "csv")
DLT_SETUPS = ("connectorx+parquet", "connectorx+csv", "pyarrow+csv")
DLT_PACKAGES = (
    "dlt[postgres,sql_database,parquet,duckdb,filesystem]~=1.31",
    "connectorx",
    "adbc-driver-postgresql",
    "pandas",
)
ROWS = """
    SELECT n::bigint AS id, (n * 7919::bigint % 250000)::int AS customer, 'SKU-' || n % 40000 AS sku,
        (ARRAY['paid', 'shipped', 'cancelled'])[1 + n % 3] AS status, (n % 17)::int AS quantity,
        (n % 99991 / 100.0)::numeric(12,2) AS amount, (n % 31 / 100.0)::numeric(6,4) AS discount,
        n % 1000 / 8.0::float8 AS weight, n % 5 = 0 AS is_gift, date '2024-01-01' + n % 700 AS ordered_on,
        timestamp '2024-01-01' + n * interval '1 second' AS updated_at, md5(n::text) AS reference,
        CASE WHEN n % 4 = 0 THEN 'Leave at door ' || n % 90 END AS note
    FROM generate_series({first}, {last}) n
"""
ANSWER = """
    SELECT count(*), sum(id), sum(round(amount::numeric, 2)), count(note), sum(hashtext(reference || sku)),
        max(ordered_on)::text FROM {}
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # Of the process and of the server.
    megabytes: float


class Bench:
    def __init__(self, server: Database, folder: Path, parts: list[str], setups: tuple[str, ...]) -> None:
        self.server, self.folder, self.parts, self.setups = server, folder, parts, setups
        self.source = server.new_database()

    def measure(self, name: str, *commands: list, **variables: str) -> Cost:
        self.server.run("CHECKPOINT")
        os.sync()  # Else the disk is still busy with what came before, such as making the source tables.
        server_before, started, usages = self._server_cpu(), time.perf_counter(), []
        for command in commands:
            process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | variables, stdout=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, f"{name} failed"
            usages.append(usage)
        seconds = time.perf_counter() - started
        time.sleep(0.3)  # Until the server has reaped its backends, and counted their time.
        cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages) + self._server_cpu() - server_before
        peak = max(usage.ru_maxrss for usage in usages) / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"  {name:34}{seconds:7.1f} s{cpu:7.1f} s CPU{peak:7.0f} MB", flush=True)
        return Cost(seconds, cpu, peak)

    def _server_cpu(self) -> float:
        server = psutil.Process(self.server.server_pid)
        while True:
            with suppress(psutil.NoSuchProcess):  # A backend has just ended, and now counts in its parent.
                backends = sum(sum(child.cpu_times()[:2]) for child in server.children())
                return backends + sum(server.cpu_times()[:4])

    def check(self, target: Database, answers: dict[str, list], *, keep: bool = False) -> None:
        assert answers_of(target, list(answers)) == answers
        if not keep:
            self.server.run(f"DROP DATABASE {target.url.rpartition('/')[2]} WITH (FORCE)")

    def dlt(self, kind: str, setup: str, source: str, answers: dict[str, list]) -> Cost:
        target = self.server.new_database()
        with tempfile.TemporaryDirectory() as scratch:
            script = [dlt_python(), Path(__file__).with_name("loads_dlt.py")]
            cost = self.measure(
                f"dlt, {setup}",
                [*script, kind, setup, source, target.url, scratch, *answers],
                DATA_WRITER__DISABLE_COMPRESSION="true",
                DATA_WRITER__FILE_MAX_ITEMS="500000",  # So that it loads files side by side.
                DLT_DATA_DIR=scratch,
                RUNTIME__LOG_LEVEL="ERROR",
            )
        self.check(target, answers)
        return cost

    def database_tables(self, sizes: list[int]) -> None:
        tables = {f"table_{number}": size for number, size in enumerate(sizes)}
        print(
            f"PostgreSQL to PostgreSQL: {', '.join(f'{size:,}' for size in sizes)} rows of 13 columns",
            flush=True,
        )
        with ThreadPoolExecutor() as pool:
            statements = (
                f"CREATE UNLOGGED TABLE {t} AS {ROWS.format(first=1, last=n)}" for t, n in tables.items()
            )
            list(pool.map(self.source.run, statements))
        answers, target, ours = answers_of(self.source, list(tables)), self.server.new_database(), {}
        loads = {
            "sources": {"erp": {"url": self.source.url}},
            "targets": {"dw": {"url": target.url}},
            "tables": {
                name: {"source": "erp", "target": "dw", "query": f"SELECT * FROM {name}"} for name in tables
            },
        }
        for part, name in (("first", "Feedgate, first load"), ("again", "Feedgate, replacing full tables")):
            if part in self.parts:
                ours[name] = self.measure(name, [*FEEDGATE, "load"], FEEDGATE_LOADS=json.dumps(loads))
                self.check(target, answers, keep=part == "first" and "again" in self.parts)
        if "pipe" in self.parts:
            self._pipe(answers)
        if "dlt" in self.parts:
            conclude(ours, [self.dlt("database", setup, self.source.url, answers) for setup in self.setups])

    def _pipe(self, answers: dict[str, list]) -> None:
        target, psql = self.server.new_database(), Path(find_postgres()).resolve().with_name("psql")
        pipes = []
        for name in answers:
            target.run(f"CREATE TABLE {name} AS {ROWS.format(first=1, last=0)}")
            pipes.append(
                f"'{psql}' -X {self.source.url} -c 'COPY {name} TO STDOUT (FORMAT binary)' | "
                f"'{psql}' -X {target.url} -c 'COPY {name} FROM STDIN (FORMAT binary)' &"
            )
        self.measure("Bare binary COPY pipes", ["sh", "-c", f"{' '.join(pipes)} wait"])
        self.check(target, answers)

    def deliveries(self, rows: int) -> None:
        print(f"CSV deliveries to PostgreSQL: {CSV_FILES} files of {rows:,} rows", flush=True)
        target, files = self.server.new_database(), self.folder / "files"
        loads = {"targets": {"dw": {"url": target.url}}}
        desk = Desk(Settings(store=str(self.folder / "feed store"), loads=loads))
        files.mkdir()
        self._export(first := self.folder / "sample.csv", 1, 100)
        sample = desk.daily(1, first.read_bytes())
        desk.edit(status="confirmed", load=FeedTable(target="dw", table="orders"))
        withdraw(desk.workspace, STEWARD, FEED, sample.id, "It only drafted the contract")
        for day in range(CSV_FILES):
            self._export(path := files / f"crm_orders_2026020{day + 1}.csv", day * rows + 1, (day + 1) * rows)
            desk.land(path.name, path)
        answers = {
            "orders": self.source.run(ANSWER.format(f"({ROWS.format(first=1, last=CSV_FILES * rows)}) t"))
        }
        name, variables = "Feedgate, judging and loading", {"FEEDGATE_STORE": desk.store.url()}
        ours = self.measure(
            name, [*FEEDGATE, "ingest"], [*FEEDGATE, "load"], FEEDGATE_LOADS=json.dumps(loads), **variables
        )
        self.check(target, answers)
        setups = dict.fromkeys(f"duckdb+{setup.partition('+')[2]}" for setup in self.setups)
        conclude({name: ours}, [self.dlt("files", setup, str(files), answers) for setup in setups])

    def _export(self, path: Path, first: int, last: int) -> None:
        query = ROWS.format(first=first, last=last).replace("n % 5 = 0", "(n % 5 = 0)::text")
        statement = f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)".encode()
        with (
            self.source.connect() as source,
            path.open("wb") as file,
            source.cursor().copy(statement) as copy,
        ):
            file.writelines(copy)


def answers_of(database: Database, tables: list[str]) -> dict[str, list]:
    with ThreadPoolExecutor() as pool:
        return dict(zip(tables, pool.map(database.run, map(ANSWER.format, tables)), strict=True))


def conclude(ours: dict[str, Cost], theirs: list[Cost]) -> None:
    best = min(theirs, key=lambda cost: cost.seconds)
    for name, cost in ours.items():
        ratio = best.seconds / cost.seconds
        print(
            f"  {name}: {ratio:.2f}x dlt's fastest ({best.cpu_seconds / cost.cpu_seconds:.2f}x by CPU time), "
            f"target {TARGET_RATIO}x {'met' if ratio >= TARGET_RATIO else 'MISSED'}; "
            f"memory under {MEMORY_LIMIT_MB} MB {'met' if cost.megabytes < MEMORY_LIMIT_MB else 'MISSED'}"
        )


def dlt_python() -> Path:
    """An environment of its own: it is a peer, and its drivers are no part of the product."""
    environment, uv = ROOT / ".tools" / "dlt", Path(sys.executable).with_name("uv")
    if not (environment / "bin" / "dlt").exists():
        subprocess.run(
            [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, environment], check=True
        )
        subprocess.run([uv, "pip", "install", "--quiet", "--python", environment, *DLT_PACKAGES], check=True)
    return environment / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="A share of the full sizes, such as 0.1.")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--dlt", nargs="+", choices=DLT_SETUPS, default=DLT_SETUPS, help="Its set-ups to try."
    )
    options = parser.parse_args()
    make_environment_safe()
    server_settings = ("shared_buffers=1GB", "max_wal_size=16GB")
    with tempfile.TemporaryDirectory() as folder, postgres_server(*server_settings) as server:
        bench = Bench(server, Path(folder), options.parts, tuple(options.dlt))
        if set(options.parts) != {"csv"}:
            bench.database_tables([round(size * options.scale) for size in SIZES])
        if "csv" in options.parts:
            bench.deliveries(round(CSV_ROWS * options.scale))


if __name__ == "__main__":
    main()
