"""Which feed a path belongs to. One small object has every contract's patterns, so no worker reads them all."""

from fnmatch import fnmatchcase

from pydantic import ValidationError

from feedgate.contracts.model import Contract
from feedgate.core.feed_names import read_path
from feedgate.core.record import Record
from feedgate.ledger.format import LedgerError
from feedgate.store import layout
from feedgate.store.protocol import Blob, Store


class FeedRoutes(Record):
    version: int
    patterns: tuple[str, ...]


class Routes(Record):
    feeds: dict[str, FeedRoutes] = {}

    def feed_of(self, key: str) -> str:
        """The feed with the most exact pattern that matches, else the one in the name."""
        path = layout.path_of(key)
        matches = [
            (-len(pattern.replace("*", "")), feed)
            for feed, routes in self.feeds.items()
            for pattern in routes.patterns
            if fnmatchcase(path.casefold(), pattern.casefold())
        ]
        return min(matches)[1] if matches else read_path(path).feed


def read_routes(store: Store) -> Routes:
    return _parsed(store, store.read(layout.ROUTES))


def publish_routes(store: Store, contract: Contract) -> None:
    while True:
        blob = store.read(layout.ROUTES)
        feeds = _parsed(store, blob).feeds
        if contract.feed in feeds and feeds[contract.feed].version >= contract.version:
            return
        mine = FeedRoutes(version=contract.version, patterns=contract.patterns)
        data = Routes(feeds={**feeds, contract.feed: mine}).model_dump_json().encode()
        if store.swap(layout.ROUTES, data, blob.tag if blob else None):
            return


def _parsed(store: Store, blob: Blob | None) -> Routes:
    try:
        return Routes.model_validate_json(blob.data) if blob else Routes()
    except ValidationError:
        raise LedgerError(f"{store.url(layout.ROUTES)} is damaged; restore it from a backup.") from None
