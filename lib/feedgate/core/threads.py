"""Requests that need not wait for each other."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

REQUEST_THREADS = 25


def side_by_side(
    ask: Callable[[Item], Answer], items: Iterable[Item], threads: int = REQUEST_THREADS
) -> list[Answer]:
    """The answers, in order. The first fault is raised, once nothing is running any more."""
    items = list(items)
    if len(items) < 2:
        return [*map(ask, items)]
    with ThreadPoolExecutor(threads) as pool:
        return [*pool.map(ask, items)]
