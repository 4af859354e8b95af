"""Answers worked out from a feed's state, kept while it stands: pages ask about every feed at each click."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from feedgate.ledger.state import FeedState

Answer = TypeVar("Answer")


class Memo:
    """One answer for each feed and topic. Safe to share between threads, which at worst both work it out."""

    def __init__(self) -> None:
        self._feeds: dict[str, tuple[FeedState, dict[Hashable, tuple[object, Any]]]] = {}

    def answer(
        self, state: FeedState, topic: Hashable, question: object, work: Callable[[], Answer]
    ) -> Answer:
        if (known := self._feeds.get(state.feed)) is None or known[0] is not state:
            known = self._feeds[state.feed] = state, {}
        topics = known[1]
        if (kept := topics.get(topic)) is None or kept[0] != question:
            kept = topics[topic] = question, work()
        found: Answer = kept[1]
        return found
