"""Times `feedgate inspect` beside pandas and DuckDB: whole processes, taking turns, with answers compared.

Run `python -m benchmarks.reading`. The exit status is 1 where answers differ or a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.reading_inputs import BAD_ROWS

HERE = Path(__file__).parent
PEERS = ("pandas", "duckdb")
PEER_PATIENCE = 40  # Seconds.
TARGET_RATIO = 2
TARGET_MEGABYTES = 600
TARGET_GROWTH = 11
TARGET_SMALL_MS = 20
TARGETED = {"numeric": "Mostly numeric", "text": "Mostly distinct text"}
EXTRA = {
    "floats": "17-digit floats",
    "wide": "1,000 columns",
    "quoted": "Long quoted text",
    "gzip": "Gzip",
    "western": "Windows-1252",
    "late_break": "Last row breaks a type",
    "bad_rows": "A million bad rows",
}
OTHER = ("growth", "small", "preview", "parquet")


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    answer: dict[str, Any] | None  # None where it was stopped.


class Bench:
    def __init__(self, folder: Path, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        self.failures: list[str] = []
        # Every side gets compiled bytecode, as it has after an install with pip.
        self.environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        self.environment["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")

    def input(self, name: str) -> Path:
        """Made in a process of its own, because a child's peak memory starts from its parent's."""
        command = [sys.executable, str(HERE / "reading_inputs.py"), str(self.folder), name]
        path = Path(subprocess.check_output(command, text=True).strip())
        with path.open("rb") as file:  # Nobody is to pay for the disk.
            while file.read(1024**2):
                pass
        return path

    def run(self, tool: str, path: Path, case: str) -> Run:
        ours = ["-m", "feedgate", "inspect", "--json", str(path)]
        arguments = [str(HERE / "reading_peers.py"), tool, str(path), case] if tool in PEERS else ours
        with tempfile.TemporaryFile() as output:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *arguments], stdout=output, env=self.environment)
            watch = threading.Timer(PEER_PATIENCE if tool in PEERS else 600, process.kill)
            watch.start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            watch.cancel()
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            answer = None if process.returncode < 0 else json.load(output)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Run(seconds, usage.ru_utime + usage.ru_stime, peak / 1e6, answer)

    def require(self, holds: bool, what: str) -> str:
        if not holds:
            self.failures.append(what)
        return "met" if holds else "MISSED"

    def compare(self, case: str, title: str) -> None:
        path = self.input(case)
        runs: dict[str, list[Run]] = {tool: [] for tool in ("feedgate", *PEERS)}
        for _ in range(self.repeats):
            for tool, done in runs.items():
                if not done or case in TARGETED or done[0].seconds < 3:  # One run shows a wide gap.
                    done.append(self.run(tool, path, case))
        ours, *peers = map(typical, runs.values())
        assert ours.answer
        cells = [title, f"{path.stat().st_size / 1e6:.0f} MB", described(ours)]
        for name, peer in zip(PEERS, peers, strict=True):
            ratio = peer.seconds / ours.seconds
            cells += [described(peer), f"{'' if peer.answer else 'over '}{ratio:.1f}x"]
            self.failures += [
                f"{title}, against {name}: {gap}" for gap in differences(ours.answer, peer.answer)
            ]
            if case in TARGETED:
                self.require(ratio >= TARGET_RATIO, f"{title}: only {ratio:.2f}x {name}")
        self.require(ours.megabytes < TARGET_MEGABYTES, f"{title}: {ours.megabytes:.0f} MB of memory")
        errors = {p["code"]: p["count"] for p in ours.answer["problems"] if p["severity"] == "error"}
        self.require(
            errors == ({"long_row": BAD_ROWS} if case == "bad_rows" else {}), f"{title}: errors {errors}"
        )
        print("| " + " | ".join(cells) + " |", flush=True)

    def growth(self) -> None:
        base_path, large_path = self.input("numeric"), self.input("numeric_tenfold")
        base = typical([self.run("feedgate", base_path, "") for _ in range(self.repeats)])
        large = self.run("feedgate", large_path, "")
        assert base.answer
        assert large.answer
        self.require(
            large.answer["row_count"] == 10 * base.answer["row_count"], "Ten times the rows: row count"
        )
        growth = large.seconds / base.seconds
        verdict = self.require(growth <= TARGET_GROWTH, f"Ten times the rows took {growth:.1f} times as long")
        print(f"Ten times the rows: {large.seconds:.1f} s, {growth:.1f} times the time ({verdict})")
        verdict = self.require(large.megabytes < TARGET_MEGABYTES, f"{large.megabytes:.0f} MB at 2.5 GB")
        print(
            f"Peak memory: {base.megabytes:.0f} MB at 250 MB, {large.megabytes:.0f} MB at 2.5 GB ({verdict})"
        )

    def small(self) -> None:
        milliseconds = 1000 * statistics.median(self._deliver(self.input("small"), 200))
        verdict = self.require(milliseconds <= TARGET_SMALL_MS, f"A small file took {milliseconds:.1f} ms")
        print(f"100 rows, profile and Parquet, in a running process: {milliseconds:.1f} ms ({verdict})")

    def parquet(self) -> None:
        seconds = statistics.median(self._deliver(self.input("numeric"), self.repeats))
        print(f"250 MB, profile and Parquet, in a running process: {seconds:.2f} s")

    def preview(self) -> None:
        from feedgate.reading.reader import read_file

        head = self.folder / "head"
        with self.input("numeric").open("rb") as file:
            head.write_bytes(file.read(1024**2))
        start = time.perf_counter()
        with read_file(head, partial=True) as reading:
            self.require(len(reading.rows(100)) == 100 and not reading.profile.errors, "Preview: rows")
        print(
            f"Preview from the first megabyte, in a running process: {1000 * (time.perf_counter() - start):.0f} ms"
        )

    def _deliver(self, path: Path, times: int) -> Iterator[float]:
        from feedgate.reading.options import OutputColumn
        from feedgate.reading.reader import read_file

        for _ in range(times):
            start = time.perf_counter()
            with read_file(path) as reading:
                columns = [OutputColumn(c.key, c.type, n) for n, c in enumerate(reading.profile.columns)]
                reading.write_parquet(self.folder / "clean.parquet", columns)
            yield time.perf_counter() - start


def typical(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def described(run: Run) -> str:
    took = f"{run.seconds:.2f} s" if run.answer else f"stopped at {run.seconds:.0f} s"
    return f"{took} ({run.cpu_seconds:.1f} s CPU, {run.megabytes:,.0f} MB)"


def differences(ours: dict[str, Any], theirs: dict[str, Any] | None) -> Iterator[str]:
    if theirs is None:
        return
    if (ours["row_count"], len(ours["columns"])) != (theirs["row_count"], len(theirs["columns"])):
        yield "the numbers of rows or columns differ"
        return
    for column, other in zip(ours["columns"], theirs["columns"], strict=True):
        for name, value in other.items():
            if not agrees(column, name, value):
                yield f"{column['name']} has {name} {column[name]!r}, not {value!r}"


def agrees(column: dict[str, Any], name: str, theirs: Any) -> bool:
    ours = column[name]
    if name == "unique_count" and not column["unique_exact"]:
        return bool(theirs > 10_000 and abs(ours - theirs) <= 0.02 * theirs)
    if isinstance(theirs, bool):
        return bool(ours == str(theirs).lower())
    if isinstance(theirs, int | float):
        return float(ours) == theirs
    if column["type"] == "timestamp":
        return bool(ours == theirs.replace(" ", "T"))
    return bool(ours == theirs or (ours.endswith("…") and theirs.startswith(ours[:-1])))


def main() -> int:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "feedgate" / "benchmarks"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, default=cache, help="where to keep 5 GB of generated files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", choices=[*TARGETED, *EXTRA, *OTHER], default=[*TARGETED, *EXTRA, *OTHER]
    )
    arguments = parser.parse_args()
    bench = Bench(arguments.inputs, arguments.repeats)
    for tool in ("feedgate", *PEERS):
        bench.run(tool, bench.input("small"), "")  # Compiles its bytecode.
    print("| Input | Size | Feedgate | pandas | Ratio | DuckDB | Ratio |\n|---|---|---|---|---|---|---|")
    for case, title in (TARGETED | EXTRA).items():
        if case in arguments.only:
            bench.compare(case, title)
    print()
    for case in OTHER:
        if case in arguments.only:
            getattr(bench, case)()
    print("\n" + "\n".join(bench.failures[:30] or ["All answers agree, and every target is met."]))
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
