"""Runs feeds side by side, and gathers what came of each file."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

from feedgate.core.errors import FeedgateError
from feedgate.core.words import counted
from feedgate.intake.worker import Result

OnResult = Callable[[Result], None]
FEEDS_AT_ONCE = 2 * min(4, os.cpu_count() or 1)


class WorkFaultError(FeedgateError):
    def __init__(self, faults: list[Result]) -> None:
        first = faults[0]
        self.retryable = any(fault.will_retry for fault in faults)
        others = f" ({counted(len(faults) - 1, 'more fault')})" if len(faults) > 1 else ""
        super().__init__(f"{first.key or first.feed} was left as it is{others}. {first.message}")


@dataclass(frozen=True, slots=True)
class Report:
    results: tuple[Result, ...] = ()

    def counts(self) -> dict[str, int]:
        counts = Counter[str](result.outcome for result in self.results)
        return {outcome: counts[outcome] for outcome in ("passed", "duplicate", "failed", "fault")}

    def raise_for_faults(self) -> None:
        if faults := [result for result in self.results if result.outcome == "fault"]:
            raise WorkFaultError(faults)


def run_feeds(
    feeds: Collection[str], work: Callable[[str], Iterator[Result]], on_result: OnResult | None
) -> Report:
    """`on_result` is called by one thread at a time."""
    results: list[Result] = []
    lock = Lock()

    def run(feed: str) -> None:
        for result in work(feed):
            with lock:
                results.append(result)
                if on_result:
                    on_result(result)

    pool = ThreadPoolExecutor(FEEDS_AT_ONCE)
    try:
        list(pool.map(run, feeds))
    finally:
        pool.shutdown(cancel_futures=True)
    return Report(tuple(results))
