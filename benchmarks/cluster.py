"""Runs the burst on CeleryExecutor with two workers that share only the store, and kills one half-way.

Run: make bench-celery [ARGS="--files N"]
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.burst import PATIENCE_SECONDS, check_all_passed, small_files, time_burst
from benchmarks.compose_natively import WORKERS, Cluster, running_cluster
from feedgate.core.feed_names import read_path
from feedgate.services.airflow import connect
from feedgate.store import layout
from feedgate.store.lease import Lease
from tests.support.desk import Desk
from tests.support.environment import make_environment_safe
from tests.support.programs import install_cluster_programs
from tests.support.waiting import wait_for

FEEDS = 20


def feeds_in_hand(desk: Desk) -> dict[str, str]:
    """With the worker that has each."""
    leases = {key.removeprefix(layout.LEASES): desk.store.read(key) for key in desk.keys(layout.LEASES)}
    return {feed: Lease.model_validate_json(blob.data).host for feed, blob in leases.items() if blob}


def waiting_by_feed(desk: Desk) -> Counter[str]:
    return Counter(read_path(layout.path_of(key)).feed for key in desk.keys("incoming/"))


def kill_a_worker(cluster: Cluster, desk: Desk, names: set[str]) -> None:
    """The busier one, once half of those files are through."""

    def busiest() -> list[tuple[str, int]]:
        through = names.intersection(map(layout.path_of, desk.keys("processed/")))
        assert len(through) < len(names), "The burst ended before a worker could be killed. Use more files."
        return Counter(feeds_in_hand(desk).values()).most_common(1) if 2 * len(through) >= len(names) else []

    [(victim, _)] = wait_for(busiest, "half of the files", PATIENCE_SECONDS, interval=0.5)
    assert victim in WORKERS
    cluster.kill(victim)
    killed = time.perf_counter()
    its_feeds = {feed for feed, worker in feeds_in_hand(desk).items() if worker == victim}
    waiting = waiting_by_feed(desk)
    its_files = sum(waiting[feed] for feed in its_feeds)
    print(
        f"Killed {victim} with {waiting.total()} files waiting, {its_files} in the {len(its_feeds)} feeds that it had"
    )
    assert its_files, "The worker had no file in hand, so this run shows nothing. Run it again."
    wait_for(lambda: its_feeds.isdisjoint(waiting_by_feed(desk)), "its files", PATIENCE_SECONDS, interval=0.5)
    print(
        f"The last of its files was through {time.perf_counter() - killed:.1f} s after its death", flush=True
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=1000)
    count = parser.parse_args().files
    install_cluster_programs()
    make_environment_safe()
    with running_cluster() as cluster:
        desk, sent = Desk(cluster.settings), small_files("first", 1, 1)
        time_burst(desk, sent)
        print(connect(cluster.settings.airflow).health().message)  # As the dashboard signs in.
        files = small_files("shop", count, FEEDS)
        with ThreadPoolExecutor() as pool:
            burst = pool.submit(time_burst, desk, files)
            kill_a_worker(cluster, desk, set(files))
            print(f"{count:,} files in {FEEDS} feeds, with that death: {burst.result():.1f} s")
        sent |= files
        check_all_passed(desk, sent)
        assert cluster.is_whole()
        print(f"All {len(sent):,} files lie in processed/, whole, each with one record and one clean file.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
