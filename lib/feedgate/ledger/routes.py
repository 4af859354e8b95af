"""Which feed a path belongs to. One small object has every contract's patterns, so no worker reads them all."""

import re
from fnmatch import fnmatchcase
from functools import cached_property

from feedgate.contracts.model import Contract
from feedgate.core.feed_names import read_path
from feedgate.core.record import Record
from feedgate.store import layout
from feedgate.store.protocol import Store
from feedgate.store.records import read_record, read_tagged, swap_record


class FeedRoutes(Record):
    version: int
    patterns: tuple[str, ...]


class Routes(Record):
    feeds: dict[str, FeedRoutes] = {}

    def feed_of(self, key: str) -> str:
        """The feed with the most exact pattern that matches, else the one in the name."""
        path = layout.path_of(key)
        folded = path.casefold()
        for words, pattern, feed in self._most_exact_first:
            if words in folded and fnmatchcase(folded, pattern):
                return feed
        return read_path(path).feed

    @cached_property
    def _most_exact_first(self) -> list[tuple[str, str, str]]:
        """Each pattern with a stretch that a path must have, which rules most out at a fraction of the cost."""
        ranked = sorted(
            (-len(pattern.replace("*", "")), feed, pattern.casefold())
            for feed, routes in self.feeds.items()
            for pattern in routes.patterns
        )
        return [(max(re.split(r"[*?]", p.partition("[")[0]), key=len), p, feed) for _, feed, p in ranked]


def read_routes(store: Store) -> Routes:
    return read_record(store, Routes, layout.ROUTES) or Routes()


def publish_routes(store: Store, contract: Contract) -> None:
    while True:
        routes, tag = read_tagged(store, Routes, layout.ROUTES)
        feeds = routes.feeds if routes else {}
        if contract.feed in feeds and feeds[contract.feed].version >= contract.version:
            return
        mine = FeedRoutes(version=contract.version, patterns=contract.patterns)
        if swap_record(store, layout.ROUTES, Routes(feeds={**feeds, contract.feed: mine}), tag):
            return
