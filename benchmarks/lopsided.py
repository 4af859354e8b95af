"""Times every page and tab on a store whose feeds are each extreme in another way. There is no browser.

Run: python -m benchmarks.lopsided
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from benchmarks.history import feed_name, store_with
from feedgate.actions import decisions
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.watching import Deadline
from feedgate.ledger.journal import Deed, record_deed
from feedgate.ledger.records import Author
from feedgate.settings import Settings
from feedgate.store import layout
from tests.support.desk import STEWARD, Desk
from tests.support.environment import make_environment_safe

TARGET_SECONDS = 1.0
LONG = feed_name(0)
PAGES = ("overview", "files", "schemas", "feeds", "metrics", "dispatches", "loads", "audit")
View = tuple[str, dict[str, str]]


def day(ago: int) -> date:
    return datetime.now(UTC).date() - timedelta(days=ago)


def table(names: list[str], rows: int, seed: int) -> str:
    lines = (",".join(str((row + seed) * (n + 3) % 977) for n in range(len(names))) for row in range(rows))
    return "\n".join([",".join(names), *lines, ""])


def fill(desk: Desk) -> None:
    # 20,000 deliveries, and a file due four times an hour.
    desk.edit(LONG, deadline=Deadline(schedule="*/15 * * * *"))

    # 1,000 columns, of which 50 are then renamed.
    names = [f"reading_{n}" for n in range(1000)]
    desk.deliver(f"odd_wide_{day(2)}.csv", table(names, 200, 0))
    desk.deliver(
        f"odd_wide_{day(1)}.csv",
        table([f"{n}_v" if n.endswith(("10", "30", "50", "70", "90")) else n for n in names], 200, 1),
    )

    # 2,000 files held by one rename, with 200 comments.
    desk.deliver(f"odd_held_{day(2001)}.csv", "sku,qty\nK0,0\n")
    for ago in range(2000):
        desk.land(f"odd_held_{day(ago)}.csv", f"sku,quantity\nK{ago},{ago}\n")
    desk.ingest()
    for held in desk.state("odd.held").held()[:200]:
        decisions.comment(desk.workspace, STEWARD, "odd.held", [held.id], "Asked the partner")

    # 200 versions of a contract: each file brings a column.
    for count in range(1, 201):
        desk.land(f"odd_growing_{day(201 - count)}.csv", table(names[:count], 5, count))
    desk.ingest()

    # 60 rules that some rows break, over 100 files.
    desk.deliver(f"odd_ruled_{day(101)}.csv", table(names[:60], 500, 0))
    rules = (
        Rule(name=name, kind="range", columns=(name,), maximum="970", action="warn") for name in names[:60]
    )
    desk.edit("odd.ruled", rules=tuple(rules))
    for ago in range(100):
        desk.land(f"odd_ruled_{day(ago)}.csv", table(names[:60], 500, ago + 1))
    desk.ingest()

    # 100 MB, cut off in its last row.
    desk.deliver(f"odd_large_{day(2)}.csv", table(names[:25], 10, 0))
    header, _, body = table(names[:25], 10_000, 0).partition("\n")
    desk.land(f"odd_large_{day(1)}.csv", f"{header}\n{body * 100}1,2")
    desk.ingest()

    # 5,000 files that wait behind a pause, 5,000 that another tool failed, and 5,000 deeds.
    desk.deliver(f"odd_paused_{day(5001)}.csv", "sku,qty\nK0,0\n")
    desk.edit("odd.paused", policy=desk.state("odd.paused").contract.policy.but(paused=True))
    for ago in range(5000):
        desk.land(f"odd_paused_{day(ago)}.csv", f"sku,qty\nK{ago},1\n")
        desk.put(f"failed/legacy/{day(ago)}/odd_legacy.csv", "sku\nK\n")
        by = Author(actor=STEWARD.name, at=datetime.now(UTC) - timedelta(minutes=2 * ago))
        record_deed(desk.store, Deed(by=by, action="Started a DAG", subject="report"))


def lopsided_store() -> Path:
    """Kept in the temporary folder for the day."""
    root = Path(tempfile.gettempdir(), "feedgate-benchmarks", f"lopsided-{day(0)}")
    if not (root / "filled").exists():
        shutil.rmtree(root, ignore_errors=True)
        fill(Desk(Settings(store=str(shutil.copytree(store_with(20_000, 1), root)))))
        (root / "filled").touch()
    return root


def views(desk: Desk) -> Iterator[View]:
    yield from ((page, {}) for page in PAGES)
    yield from (("files", {"place": place}) for place in layout.PLACES)
    for feed in desk.workspace.ledger.feeds():
        yield from ((page, {"feed": feed}) for page in ("files", "schemas", "feeds", "metrics"))
        newest = max(desk.state(feed).deliveries.values(), key=lambda delivery: delivery.arrival.age_order)
        yield "files", {"file": newest.id, "feed": feed}


def draw(page: str, parameters: dict[str, str]) -> tuple[list[float], list[str]]:
    """The seconds of a visitor's first two draws of it, and the names of the other tabs."""
    from streamlit.testing.v1 import AppTest

    from tests.support.dashboard import APP

    app, seconds = AppTest.from_file(APP, default_timeout=300), []
    app.switch_page("pages/runs.py").run()  # AppTest takes half a second to set itself up.
    app.switch_page(f"pages/{page}.py")
    app.query_params.update(parameters)
    for _ in range(2):
        started = time.perf_counter()
        app.run()
        seconds.append(time.perf_counter() - started)
        assert not app.exception, (page, parameters, app.exception)
        assert len(app.main.children) > 1, (page, parameters)
    return seconds, [tab.label for tab in app.tabs if not tab.children]


def main() -> int:
    make_environment_safe()
    from streamlit import config

    from feedgate.ui.desk import deployment

    config.set_option("server.address", "127.0.0.1")
    config.set_option("logger.level", "error")
    os.environ["FEEDGATE_STORE"] = store = str(lopsided_store())
    workspace, refresher = deployment()
    while len(workspace.index.listed) < len(layout.PLACES):
        refresher.look(0)
        time.sleep(0.5)
    times: dict[str, list[float]] = {}
    for page, parameters in views(Desk(Settings(store=store))):
        name = " ".join((page, *(key if key == "file" else value for key, value in parameters.items())))
        times[name], tabs = draw(page, parameters)
        for tab in tabs:
            times[f"{name}: {tab}"], _ = draw(page, parameters | {"tab": tab})
    refresher.stop()
    slow = [name for name, seconds in times.items() if max(seconds) >= TARGET_SECONDS]
    print(f"{len(times)} views, of which {len(slow)} take {TARGET_SECONDS:.0f} s or more. The slowest:")
    for name in sorted(times, key=lambda name: -max(times[name]))[: max(len(slow), 25)]:
        print(f"  {name:50} first {times[name][0]:.2f} s, again {times[name][1]:.2f} s")
    return 1 if slow else 0


if __name__ == "__main__":
    sys.exit(main())
