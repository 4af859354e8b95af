"""Decides whether one task takes a backlog, or several share it."""

import math
from collections.abc import Iterable, Mapping
from typing import Protocol

# Rough costs: they only have to tell a few seconds of work from a few minutes.
_SECONDS_A_FILE = 0.025
_BYTES_A_SECOND = 50 * 1024**2
_PACKED_RATIO = 8
_SECONDS_A_TASK = 10  # Starting a task costs a second or two, so a smaller share is not worth one.
_MOST_GROUPS = 16


class WaitingFile(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def size(self) -> int: ...


def group_feeds(backlog: Mapping[str, Iterable[WaitingFile]]) -> list[list[str]]:
    """Groups of like weight, lightest first. A feed is never split: its files are judged in order."""
    seconds = {feed: _SECONDS_A_FILE + sum(map(_seconds_for, files)) for feed, files in backlog.items()}
    # However huge a feed is, it can keep only one task busy.
    wanted = math.ceil(sum(min(each / _SECONDS_A_TASK, 1) for each in seconds.values()))
    groups: list[list[str]] = [[] for _ in range(min(wanted, _MOST_GROUPS))]
    loads = [0.0] * len(groups)
    for feed in sorted(seconds, key=lambda feed: (-seconds[feed], feed)):
        lightest = loads.index(min(loads))
        groups[lightest].append(feed)
        loads[lightest] += seconds[feed]
    return [group for _, group in sorted(zip(loads, groups, strict=True))]


def _seconds_for(file: WaitingFile) -> float:
    is_packed = file.key.lower().endswith((".gz", ".zst"))
    return _SECONDS_A_FILE + file.size * (_PACKED_RATIO if is_packed else 1) / _BYTES_A_SECOND
