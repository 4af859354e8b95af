"""Kills four workers with SIGKILL, over and over, while a partner uploads under the same few names.

Afterwards every upload must lie in exactly one prefix with one record, unless the partner overwrote it first.
"""

import argparse
import multiprocessing
import random
import tempfile
import threading
import time
from collections import Counter

from feedgate.actions import decisions
from feedgate.actions.ingest import ingest
from feedgate.actions.workspace import open_workspace
from feedgate.core.actor import SYSTEM
from feedgate.settings import Settings
from feedgate.store import layout
from tests.support.desk import Desk, s3_settings
from tests.support.environment import make_environment_safe
from tests.support.faults import assert_sound, next_run
from tests.support.servers import seaweedfs_server

WORKERS, FEEDS, NAMES = 4, 4, 3


def work(settings: Settings) -> None:
    workspace = open_workspace(settings)
    workspace.store.settle_seconds = 0  # The partner here writes atomically.
    while True:
        if not ingest(workspace, SYSTEM, retry_faults=True, patience=0).results:
            time.sleep(0.02)


class Partner:
    def __init__(self, desk: Desk, chance: random.Random) -> None:
        self._store, self._chance = desk.store, chance
        self._last: dict[str, bytes] = {}
        self.sent: Counter[bytes] = Counter()
        self.overwritten: Counter[bytes] = Counter()  # These may or may not have been taken in time.

    def upload(self) -> None:
        chance = self._chance
        key = f"incoming/soak_feed{'abcd'[chance.randrange(FEEDS)]}_{chance.randrange(NAMES)}.csv"
        data = f"sku,qty\nK{self.sent.total()},4\n".encode() + b"K" * (chance.random() < 0.2)
        if key in self._last and chance.random() < 0.1:
            data = self._last[key]
        if not self._store.swap(key, data, None):
            if chance.random() < 0.7 or data == self._last[key]:
                return
            self.overwritten[self._last[key]] += 1
            self._store.write(key, data)
        self.sent[data] += 1
        self._last[key] = data


def soak(name: str, settings: Settings, kills: int) -> None:
    desk, chance, started = Desk(settings), random.Random(1), time.monotonic()
    partner, stop = Partner(desk, random.Random(2)), threading.Event()
    processes = multiprocessing.get_context("forkserver")

    def new_worker() -> multiprocessing.process.BaseProcess:
        worker = processes.Process(target=work, args=(settings,))
        worker.start()
        return worker

    def keep_uploading() -> None:
        while not stop.wait(0.05):
            partner.upload()

    workers, uploader = [new_worker() for _ in range(WORKERS)], threading.Thread(target=keep_uploading)
    uploader.start()
    try:
        for _ in range(kills):
            time.sleep(chance.uniform(0.05, 0.4))
            victim = workers.pop(chance.randrange(WORKERS))
            assert victim.is_alive(), "A worker ended by itself."
            victim.kill()
            victim.join()
            workers.append(new_worker())
    finally:
        stop.set()
        uploader.join()
        for worker in workers:
            worker.kill()
            worker.join()

    next_run(desk)
    parked = {feed: list(desk.state(feed).faults) for feed in desk.workspace.ledger.feeds()}
    for feed, ids in parked.items():
        decisions.retry_now(desk.workspace, SYSTEM, feed, ids)
    next_run(desk)
    keys = [key for place in layout.PLACES for key in desk.keys(f"{place}/") if "/." not in key]
    stored = Counter(map(desk.bytes_at, keys))
    lost, doubled = partner.sent - partner.overwritten - stored, stored - partner.sent
    takeovers = sum(desk.state(feed).takeovers for feed in parked)
    print(
        f"{name}: {kills:,} kills in {time.monotonic() - started:.0f} s, {takeovers:,} takeovers of work in hand, "
        f"{partner.sent.total():,} uploads ({partner.overwritten.total():,} overwritten by the partner), "
        f"{stored.total():,} deliveries, {sum(map(len, parked.values()))} set apart, "
        f"{lost.total()} lost, {doubled.total()} doubled"
    )
    assert not lost
    assert not doubled
    assert_sound(desk, list(stored.elements()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="for each store")
    parser.add_argument("--store", choices=("folder", "seaweedfs"), help="default: both")
    options = parser.parse_args()
    make_environment_safe()
    multiprocessing.set_forkserver_preload(
        ["tests.support.desk", "tests.support.faults", "feedgate.store.s3", "feedgate.store.s3_client"]
    )
    if options.store != "seaweedfs":
        with tempfile.TemporaryDirectory() as folder:
            soak("folder", Settings(store=folder), options.kills)
    if options.store != "folder":
        with seaweedfs_server() as endpoint:
            settings = s3_settings(endpoint)
            Desk(settings).store.check_safe_moves()  # A new server stalls its second write for 15 seconds.
            soak("SeaweedFS", settings, options.kills)


if __name__ == "__main__":
    main()
