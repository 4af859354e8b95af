"""Times the dashboard in real Chromium over a long history: its cold start, each page and each click.

A step lasts from the click until its words are on screen, the script has ended and no placeholder is left.
"""

import argparse
import asyncio
import random
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

import psutil
from playwright.async_api import Browser, Page, async_playwright

from benchmarks.history import copied_to_s3, store_with
from feedgate.cli.launcher.dashboard import dashboard_answers
from tests.support.browser import FLAGS
from tests.support.environment import make_environment_safe
from tests.support.product import FEEDGATE
from tests.support.programs import find_chromium
from tests.support.servers import free_ports
from tests.support.waiting import wait_for

PATIENCE_MS = 120_000
THINKING_SECONDS = (3, 9)
Step = tuple[str, Callable[[Page], Awaitable[object]], str]


def go(name: str) -> Callable[[Page], Awaitable[object]]:
    return lambda page: page.get_by_test_id("stSidebarNav").get_by_text(name, exact=True).click()


def click(words: str) -> Callable[[Page], Awaitable[object]]:
    return lambda page: page.get_by_test_id("stMain").get_by_text(words).locator("visible=true").first.click()


async def open_first_row(page: Page) -> None:
    box = await page.get_by_test_id("stDataFrame").first.bounding_box()
    assert box is not None
    await page.mouse.click(box["x"] + 70, box["y"] + 50, delay=30)


TOUR: list[Step] = [
    ("Files", go("Files"), "Search or filter to reach the others"),
    ("Files: failed", click("Failed "), "Reprocess all"),
    ("Files: a file", open_first_row, "Cut-off file"),
    ("Files: its columns", click("Columns"), "separated by commas"),
    ("Files: its history", click("History"), "Attempt 1"),
    ("Schemas", go("Schemas"), "Version 2"),
    ("Schemas: compare", click("Compare"), "unchanged columns"),
    ("Feeds", go("Feeds"), "Take on a partner"),
    ("Feeds: a feed", open_first_row, "Double-click a cell"),
    ("Metrics", go("Metrics"), "Failures by cause"),
    ("Metrics: timing", click("Timing"), "Time in failed"),
    ("Metrics: pipeline", click("Pipeline"), "Run duration"),
    ("Metrics: scorecard", click("Scorecard"), "Right first time"),
    ("Loads", go("Loads"), "Final table"),
    ("Audit", go("Audit"), "Double-click a cell to read"),
    ("Overview", go("Overview"), "The last 30 days"),
]


async def drawn(page: Page, words: str) -> None:
    await page.get_by_text(words).locator("visible=true").first.wait_for()
    await page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
    # The first table or chart of its kind is a grey box until the browser has fetched its code.
    await page.locator("[data-testid^=stSkeleton]").first.wait_for(state="detached")


async def arrive(browser: Browser, url: str) -> Page:
    page = await browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(PATIENCE_MS)
    await page.goto(url)
    await drawn(page, "The last 30 days")
    return page


async def tour(page: Page, rounds: int, pause: Callable[[], float], times: dict[str, list[float]]) -> None:
    for name, act, words in TOUR * rounds:
        await asyncio.sleep(pause())
        started = time.perf_counter()
        await act(page)
        await drawn(page, words)
        times[name].append(time.perf_counter() - started)


def report(title: str, times: dict[str, list[float]], target: float) -> None:
    every = sorted(seconds for step in times.values() for seconds in step)
    slow = statistics.quantiles(every, n=20)[-1]
    print(
        f"{title}: {len(every)} steps, median {statistics.median(every):.2f} s, 95th percentile {slow:.2f} s",
        end="",
    )
    print(f"; the target of {target} s is {'met' if slow < target else 'MISSED'}")
    for name, step in times.items():
        print(f"  {name:22} median {statistics.median(step):.2f} s, slowest {max(step):.2f} s")


async def measure(store: str, people: int, rounds: int) -> None:
    [port], chance = free_ports(1), random.Random(1)
    async with async_playwright() as driver:
        browser = await driver.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        url, started = f"http://127.0.0.1:{port}", time.perf_counter()
        command = [*FEEDGATE, "dashboard", f"--port={port}", f"--store={store}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                await asyncio.to_thread(
                    wait_for, lambda: dashboard_answers(port), "the dashboard", interval=0.05
                )
                first = await arrive(browser, url)
                print(
                    f"Cold start, from the command to a drawn Overview: {time.perf_counter() - started:.1f} s"
                )
                alone: dict[str, list[float]] = defaultdict(list)
                await tour(first, rounds, lambda: 0.7, alone)
                report("One person, from the first visit to each page", alone, 1)
                if people > 1:
                    started = time.perf_counter()
                    pages = [first, *[await arrive(browser, url) for _ in range(people - 1)]]
                    each = (time.perf_counter() - started) / (people - 1)
                    print(f"A new browser's first page, with Streamlit's code to fetch: {each:.1f} s")
                    together: dict[str, list[float]] = defaultdict(list)
                    await asyncio.gather(
                        *(tour(p, 1, lambda: chance.uniform(*THINKING_SECONDS), together) for p in pages)
                    )
                    report(f"{people} people, each clicking every {THINKING_SECONDS} s", together, 2)
                print(f"The dashboard's memory: {psutil.Process(server.pid).memory_info().rss / 1e6:,.0f} MB")
            finally:
                server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deliveries", type=int, default=100_000)
    parser.add_argument("--feeds", type=int, default=500)
    parser.add_argument("--people", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--s3", action="store_true", help="on SeaweedFS, with 30 ms added to each request")
    options = parser.parse_args()
    make_environment_safe()
    print(f"{options.deliveries:,} deliveries in {options.feeds} feeds")
    folder = store_with(options.deliveries, options.feeds)
    with copied_to_s3(folder) if options.s3 else nullcontext(str(folder)) as store:
        asyncio.run(measure(store, options.people, options.rounds))


if __name__ == "__main__":
    main()
