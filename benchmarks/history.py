"""A folder store with a long history, made far faster than the pipeline could.

Each feed's first file goes through the pipeline. Its verdict is then repeated, one for each later day, and folded
by the ledger's own code. Log entries are written only where a page can ask for them: the newest, and the failed.
"""

import os
import random
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.s3_meter import DELAY_SECONDS, metered
from feedgate.actions.contracts import confirm_contract
from feedgate.actions.messages import send_outbox
from feedgate.contracts.model import FeedTable
from feedgate.contracts.watching import Deadline
from feedgate.core.load_settings import EMBEDDED_TARGET
from feedgate.core.problems import Problem
from feedgate.core.threads import side_by_side
from feedgate.ledger.events import ContractChanged, Done, Entry
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Author, Cause
from feedgate.ledger.state import FeedState
from feedgate.loading import catalog, notes
from feedgate.loading.records import Published, Status
from feedgate.settings import Settings
from feedgate.store import layout
from tests.support.desk import STEWARD, Desk, s3_settings
from tests.support.servers import seaweedfs_server

_NEWEST_ENTRIES = 10
_ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo")
_CUT_OFF = Problem("cut_off", "error", "Line 101 has 2 of 4 fields and no line ending.", 101)
_ROWS = "".join(f"K{row},{row % 9},{row}.25,2026-01-15\n" for row in range(100))


def feed_name(number: int) -> str:
    letters = "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")
    return f"partner{letters[:2]}.table{letters[2]}"


def store_with(deliveries: int, feeds: int) -> Path:
    """Kept in the temporary folder for the day."""
    root = Path(
        tempfile.gettempdir(), "feedgate-benchmarks", f"history-{deliveries}-{feeds}-{datetime.now(UTC):%F}"
    )
    if not (root / "made").exists():
        with ProcessPoolExecutor() as pool:
            list(pool.map(partial(_make_feed, root, deliveries // feeds), range(feeds)))
        send_outbox(Desk(Settings(store=str(root))).workspace, STEWARD)  # As the tick would have, long ago.
        (root / "made").touch()
    return root


@contextmanager
def copied_to_s3(root: Path) -> Iterator[str]:
    """That store's address on SeaweedFS, which this process's environment reaches through a delay."""
    with seaweedfs_server() as endpoint, metered(endpoint) as meter:
        settings = s3_settings(endpoint)
        store, paths = Desk(settings).store, filter(Path.is_file, root.rglob("*"))
        side_by_side(lambda path: store.write(str(path.relative_to(root)), path.read_bytes()), paths, 8)
        meter.delay, os.environ["FEEDGATE_S3__ENDPOINT_URL"] = DELAY_SECONDS, meter.endpoint
        try:
            yield settings.store_location
        finally:
            del os.environ["FEEDGATE_S3__ENDPOINT_URL"]


def _make_feed(root: Path, days: int, number: int) -> None:
    desk, feed, chance = Desk(Settings(store=str(root))), feed_name(number), random.Random(number)
    folder, now = feed.replace(".", "/"), datetime.now(UTC)
    desk.land(
        f"{folder}/{(now - timedelta(days=days)).date()}.csv", f"sku,qty,price_{number},sold_on\n{_ROWS}"
    )
    desk.ingest(feeds=[feed])
    confirm_contract(desk.workspace, STEWARD, feed, "increments")
    state = desk.state(feed).fork()
    _settle_terms(state, number, now - timedelta(days=days))
    [first] = state.live()
    verdict = desk.workspace.ledger.verdict(feed, first).but(move=None)
    for ago in reversed(range(days - 1)):
        at = now - timedelta(days=ago, minutes=chance.uniform(1, 240))
        path, fails = f"{folder}/{at.date()}_{ago}.csv", ago < 30 and chance.random() < 0.01
        arrival = verdict.arrival.but(
            id=digest(path),
            origin=f"incoming/{path}",
            arrived_at=at,
            data_date=at.date(),
            period=str(at.date()),
        )
        judged = verdict.but(arrival=arrival, key=f"processed/{path}", sha256=digest(path).ljust(64, "0"))
        if fails:
            judged = judged.but(
                key=f"failed/{path}", outcome="failed", cause=Cause(code="cut_off"), problems=(_CUT_OFF,)
            )
        state.number += 1
        by = Author(actor="system", at=at + timedelta(seconds=chance.uniform(1, 4)))
        entry = Entry(number=state.number, nonce="", by=by, events=(judged, Done(entries=(state.number,))))
        for event in entry.events:
            state.apply(event, by, state.number)
        (root / judged.key).parent.mkdir(parents=True, exist_ok=True)
        os.link(root / first.key, root / judged.key)
        if fails or ago < _NEWEST_ENTRIES:
            (root / layout.entry_key(feed, state.number)).write_text(entry.model_dump_json())
    desk.workspace.ledger.checkpoint(state)
    if load := catalog.feed_load(desk.workspace.settings, state.contract):
        held = catalog.wanted(state, load.mode)
        table = {"table": load.destination, "definition": load.definition, "rows": 100 * len(held)}
        published = Published(at=now, frozen_at=now, deliveries=held, **table)
        notes.write_status(
            desk.store, Status(name=feed, at=now, stage="publish", state="done", published=published)
        )


def _settle_terms(state: FeedState, number: int, since: datetime) -> None:
    """A deadline for every feed, which some files miss, and a table for every other one."""
    deadline = Deadline(
        schedule=f"{number % 60} {6 + number % 17} * * *", timezone=_ZONES[number % len(_ZONES)]
    )
    table = FeedTable(target=EMBEDDED_TARGET, table=f"table_{number}") if number % 2 else state.contract.load
    contract = state.contract.but(version=state.contract.version + 1, deadline=deadline, load=table)
    state.apply(ContractChanged(contract=contract), Author(actor=STEWARD.name, at=since), state.number)
    state.apply(Done(entries=(state.number,)), Author(actor="system", at=since), state.number)
