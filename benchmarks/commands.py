"""Times each command as a whole process, on a new store and on stores with a long history.

Run: python -m benchmarks.commands [--only STORE...] [--s3] [--cpu]
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks.history import copied_to_s3, feed_name, store_with
from feedgate.settings import load_settings
from tests.support.desk import Desk
from tests.support.environment import make_environment_safe
from tests.support.product import FEEDGATE

STORES = {"new": (20, 2), "many-feeds": (100_000, 500), "one-feed": (20_000, 1)}  # Deliveries and feeds.
HELP_TARGET = 0.3
FEED = feed_name(0)
TICK = """
from feedgate.actions.tick import tick
from feedgate.actions.workspace import open_workspace
from feedgate.core.actor import SYSTEM
from feedgate.settings import load_settings
tick(open_workspace(load_settings()), SYSTEM)
"""

Step = tuple[
    str, tuple[str, ...], int, str
]  # A title, the command, its exit status, and words that it prints.


def step(line: str, words: str, status: int = 0, title: str = "") -> Step:
    return title or line, (*FEEDGATE, *line.split()), status, words


def steps(desk: Desk) -> Iterator[Step]:
    """Each is run before the next is made."""
    folder, header = FEED.replace(".", "/"), "sku,qty,price_0,sold_on\n"
    rows = "".join(f"K{row},{row % 9},{row}.75,2026-01-15\n" for row in range(100))
    Path("old.csv").write_text(header + rows)
    Path("new.csv").write_text(renamed := header.replace("qty", "quantity") + rows)
    yield step("--help", "Commands")
    yield step("inspect old.csv", "sold_on")
    yield step("diff old.csv new.csv", "renamed", 1)
    yield step("ingest", "Nothing to do", title="ingest, with nothing waiting")
    desk.land(f"{folder}/2099-01-01.csv", renamed)
    yield step("ingest", "1 failed", 1, "ingest, with one file")
    held = desk.state(FEED).held()[-1]
    yield step("files", held.id)
    yield step("files --json", held.id)
    yield step("files --state failed", held.id)
    yield step(f"files --feed {FEED}", held.id, title="files --feed F")
    yield step("reprocess --all --dry-run", "would be failed", 1)
    yield step(f"reprocess {held.id}", "1 failed", 1, "reprocess ID")
    yield step(f"accept {held.id}", "passed", title="accept ID")
    yield step(f"withdraw {held.id} --reason wrong", "100 rows taken out", title="withdraw ID")
    yield step(f"contract show {FEED}", "quantity", title="contract show")
    yield step(f"contract export {FEED} --format odcs", "quantity", title="contract export")
    Path("contract.yml").write_bytes(subprocess.check_output([*FEEDGATE, "contract", "export", FEED]))
    yield step("contract import contract.yml", "stays at version", title="contract import")
    Path("schema.json").write_bytes(desk.bytes_at(f"schemas/{FEED.replace('.', '_')}_schema.json"))
    yield step("map schema.json --out dbt", ".sql", title="map")
    yield step("doctor", "Store")
    for title in ("The first tick", "A later tick"):
        yield title, (sys.executable, "-c", TICK), 0, ""


def time_commands(deliveries: int, feeds: int, on_s3: bool, clock=time.perf_counter) -> dict[str, float]:
    times, history = {}, store_with(deliveries, feeds)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if on_s3:
            store = stack.enter_context(copied_to_s3(history))
        else:
            store = shutil.copytree(history, f"{folder}/store", copy_function=os.link)
        os.chdir(folder)
        os.environ["FEEDGATE_STORE"] = store
        for title, command, status, words in steps(Desk(load_settings())):
            started = clock()
            done = subprocess.run(command, capture_output=True, text=True)
            times[title] = clock() - started
            assert (done.returncode, words in done.stdout + done.stderr) == (status, True), (
                title,
                done.stderr,
            )
        os.chdir(Path(folder).parent)
        del os.environ["FEEDGATE_STORE"]
    return times


def cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def print_columns(columns: Mapping[str, Mapping[str, float]]) -> None:
    """One for each of `STORES`."""
    print(
        f"{'Seconds, by deliveries and feeds':38}",
        *(f"{'{:,} in {}'.format(*STORES[n]):>15}" for n in columns),
    )
    for title in next(iter(columns.values())):
        print(f"{title:38}", *(f"{times[title]:15.2f}" for times in columns.values()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="*", choices=STORES, default=list(STORES))
    parser.add_argument("--cpu", action="store_true", help="count CPU time, which other work disturbs less")
    parser.add_argument("--s3", action="store_true", help="on SeaweedFS, with 30 ms added to each request")
    options = parser.parse_args()
    make_environment_safe()
    clock = cpu_of_children if options.cpu else time.perf_counter
    columns = {name: time_commands(*STORES[name], options.s3, clock) for name in options.only}
    print_columns(columns)
    is_met = min(times["--help"] for times in columns.values()) <= HELP_TARGET
    print(f"--help in {HELP_TARGET} s is {'met' if is_met else 'MISSED'}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
