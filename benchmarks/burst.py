"""Many small files that land at once: making them, timing them and checking what became of them."""

import random
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from string import ascii_lowercase

from benchmarks.latency import orders
from feedgate.store import layout
from tests.support.desk import Desk
from tests.support.faults import assert_sound
from tests.support.servers import s3_client
from tests.support.waiting import wait_for

ROWS = 100
PATIENCE_SECONDS = 1800


def small_files(source: str, files: int, feeds: int) -> dict[str, bytes]:
    """By name, oldest first. The feeds take turns."""
    chance, made = random.Random(source), {}
    for number in range(files):
        day = date(2023, 1, 1) + timedelta(days=number // feeds)
        table = "".join(ascii_lowercase[digit] for digit in divmod(number % feeds, 26))
        made[f"{source}_orders{table}_{day}.csv"] = orders(day, ROWS, chance)
    return made


def land(desk: Desk, files: Mapping[str, bytes], prefix: str = "incoming/") -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(desk.store.write, [prefix + name for name in files], files.values()))


def looking_for(desk: Desk, start: str) -> Callable[[], bool]:
    """Says whether a key starts so. A whole listing at each look would take time from what is measured."""
    settings = desk.workspace.settings
    if not settings.s3.endpoint_url:
        return lambda: any(
            info.key.startswith(start) for info in desk.store.list(start.rpartition("/")[0] + "/")
        )
    bucket, _, prefix = desk.store.url(start).removeprefix("s3://").partition("/")
    look = partial(
        s3_client(settings.s3.endpoint_url).list_objects_v2, Bucket=bucket, Prefix=prefix, MaxKeys=1
    )
    return lambda: "Contents" in look()


def wait_until_gone(desk: Desk, start: str) -> None:
    is_there = looking_for(desk, start)
    wait_for(lambda: not is_there(), f"{start} to empty", PATIENCE_SECONDS)


def time_burst(desk: Desk, files: Mapping[str, bytes]) -> float:
    """From the first upload's start until the last of them has left `incoming/`."""
    started = time.perf_counter()
    land(desk, files)
    wait_until_gone(desk, f"incoming/{next(iter(files)).partition('_')[0]}")
    return time.perf_counter() - started


def check_all_passed(desk: Desk, files: Mapping[str, bytes]) -> None:
    """`files` is all that the store has been sent."""
    wait_until_gone(desk, layout.WORK)
    assert desk.keys("processed/") == sorted(f"processed/{name}" for name in files)
    assert sum(key.endswith(".parquet") for key in desk.keys("clean/")) == len(files)
    assert_sound(desk, list(files.values()))
