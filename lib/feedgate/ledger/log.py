"""The feeds' logs. Creating a log's next entry is the only commit."""

import gzip
import json
import re
import uuid
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from threading import Lock

from pydantic import ValidationError

from feedgate.core.errors import NotFoundError
from feedgate.core.threads import REQUEST_THREADS, side_by_side
from feedgate.ledger.events import Entry, Event, Judged, Owed
from feedgate.ledger.format import LedgerError, read_label, write_label
from feedgate.ledger.outline import outline_of
from feedgate.ledger.records import Attempt, Author, Delivery, Message
from feedgate.ledger.state import FeedState
from feedgate.reading.profile import Profile
from feedgate.store import layout
from feedgate.store.protocol import Store

_CACHED_ENTRIES = 512
_MOST_SEARCHES = 50  # More take longer than parsing.
_CHECKPOINT_NUMBER = re.compile(rb'"number":(\d+)')  # The first is the state's own.

# The messages that an entry calls for, given the feed before it and after it. It makes no request.
Owing = Callable[[FeedState, Entry, FeedState], Iterable[Message]]


class Ledger:
    """Safe to share between threads. It remembers each feed's state, and reads on from there."""

    def __init__(self, store: Store, owing: Owing = lambda *_: ()) -> None:
        self.store, self._owing = store, owing
        self.label = read_label(store)
        self._states: dict[str, FeedState] = {}
        self._remembering = Lock()
        self.entry = lru_cache(_CACHED_ENTRIES)(self._entry)  # Entries never change.

    def feeds(self) -> list[str]:
        return sorted(self.store.folders(layout.LOGS))

    def state(self, feed: str) -> FeedState:
        """The feed as it stands in the store now."""
        return self._remember(self._read_on(self._states.get(feed) or self._read_checkpoint(feed)))

    def states_naming(self, starts: Iterable[str]) -> list[FeedState]:
        """The feeds that may have an id or a key with one of those starts. Most of the others are never parsed."""
        quoted = [json.dumps(start, ensure_ascii=False)[:-1].encode(errors="replace") for start in starts]

        def state_if_named(feed: str) -> FeedState | None:
            text = self._checkpoint_text(feed)
            may_name = len(quoted) > _MOST_SEARCHES or any(start in text for start in quoted)
            return self._state_from(feed, text) if may_name or self._is_behind(feed, text) else None

        return [state for state in side_by_side(state_if_named, self.feeds()) if state]

    def keys_of_others(self, feed: str) -> set[str]:
        """Where the files of every other feed lie. A feed at work is read in full instead, and so is known."""

        def keys_at_rest(other: str) -> list[str]:
            text = self._checkpoint_text(other)
            with suppress(ValidationError):
                if not self._is_behind(other, text) and not (outline := outline_of(text)).open:
                    return outline.keys
            self._state_from(other, text)
            return []

        return set().union(*side_by_side(keys_at_rest, set(self.feeds()) - {feed}))

    def replay(self, feed: str) -> FeedState:
        """From the first entry, trusting no checkpoint."""
        state = FeedState(feed=feed)
        while True:
            numbers = range(state.number + 1, state.number + 1 + REQUEST_THREADS)
            for entry in side_by_side(partial(self._read_entry, feed), numbers):
                if entry is None:
                    return state
                _folded(state, entry)

    def checkpoint_agrees(self, replayed: FeedState) -> bool:
        checkpoint = self._read_checkpoint(replayed.feed)
        if checkpoint.number > replayed.number:  # Written since the replay, unless it is ahead of the log.
            return self._read_entry(replayed.feed, checkpoint.number) is not None
        return checkpoint.number > 0 and self._read_on(checkpoint, until=replayed.number) == replayed

    def known_state(self, feed: str) -> FeedState:
        """The feed as this process last saw it, without a request where there has been one."""
        return self._states.get(feed) or self.state(feed)

    def known_states(self) -> dict[str, FeedState]:
        return self._states.copy()

    def append(self, after: FeedState, by: Author, events: Sequence[Event]) -> FeedState | None:
        """Commit what was decided on `after`. None if another entry came first: read on and decide again."""
        if self.label is None:
            write_label(self.store)
            self.label = read_label(self.store)
        entry = Entry(number=after.number + 1, nonce=uuid.uuid4().hex, by=by, events=tuple(events))
        state = _folded(after.fork(), entry)  # First, so that an entry that cannot be folded is never stored.
        if entry.number in state.open and (messages := tuple(self._owing(after, entry, state))):
            entry = entry.but(events=(*entry.events, Owed(messages=messages)))
            state.apply(entry.events[-1], by, entry.number)
        key = layout.entry_key(after.feed, entry.number)
        if not self.store.swap(key, entry.model_dump_json().encode(), None):
            stored = self._read_entry(after.feed, entry.number)
            if stored is None or stored.nonce != entry.nonce:
                return None
        self._remember(state)
        return state

    def commit(self, feed: str, by: Author, decide: Callable[[FeedState], Sequence[Event]]) -> FeedState:
        """Decide and append, again after each conflict. Deciding on no events writes nothing."""
        while True:
            state = self.state(feed)
            if not (events := decide(state)):
                return state
            if committed := self.append(state, by, events):
                return committed

    def checkpoint(self, state: FeedState) -> None:
        """Saves readers the log up to here, and tells dashboards that the feed has changed."""
        data = gzip.compress(state.model_dump_json().encode(), compresslevel=1, mtime=0)
        self.store.write(layout.HEADS + state.feed, data)

    def verdict(self, feed: str, delivery: Delivery, attempt: Attempt | None = None) -> Judged:
        """The whole record of an attempt: by default the last."""
        entry = self.entry(feed, (attempt or delivery.last).entry)
        return next(e for e in entry.events if isinstance(e, Judged) and e.arrival.id == delivery.id)

    def verdicts(self, feed: str, deliveries: Sequence[Delivery]) -> list[Judged]:
        """The last of each. A batch's verdicts share an entry, which is read once."""
        entries = side_by_side(partial(self.entry, feed), {delivery.last.entry for delivery in deliveries})
        found = {(e.number, j.arrival.id): j for e in entries for j in e.events if isinstance(j, Judged)}
        return [found[delivery.last.entry, delivery.id] for delivery in deliveries]

    def profile(self, state: FeedState, delivery: Delivery) -> Profile | None:
        """A duplicate has its original's."""
        if delivery.duplicate_of:
            delivery = state.delivery(delivery.duplicate_of)
        return self.verdict(state.feed, delivery).profile

    def _read_on(self, known: FeedState, until: int | None = None) -> FeedState:
        state = known
        while state.number != until and (entry := self._read_entry(state.feed, state.number + 1)):
            state = _folded(state.fork() if state is known else state, entry)
        return state

    def _entry(self, feed: str, number: int) -> Entry:
        if (entry := self._read_entry(feed, number)) is None:
            raise NotFoundError(f"The log of {feed} has lost entry {number}; restore it from a backup.")
        return entry

    def _read_entry(self, feed: str, number: int) -> Entry | None:
        key = layout.entry_key(feed, number)
        if (blob := self.store.read(key)) is None:
            return None
        try:
            return Entry.model_validate_json(blob.data)
        except ValidationError:
            raise LedgerError(
                f"{self.store.url(key)} is damaged or was written by a later Feedgate. "
                "Upgrade, or restore it from a backup."
            ) from None

    def _read_checkpoint(self, feed: str) -> FeedState:
        return _parsed(feed, self._checkpoint_text(feed))

    def _is_behind(self, feed: str, checkpoint: bytes) -> bool:
        number = _CHECKPOINT_NUMBER.search(checkpoint)
        return not number or self.store.stat(layout.entry_key(feed, int(number[1]) + 1)) is not None

    def _state_from(self, feed: str, checkpoint: bytes) -> FeedState | None:
        with suppress(LedgerError):  # One damaged log should not hide the other feeds.
            return self._remember(self._read_on(self._states.get(feed) or _parsed(feed, checkpoint)))
        return None

    def _checkpoint_text(self, feed: str) -> bytes:
        """Empty if it is missing or damaged."""
        if blob := self.store.read(layout.HEADS + feed):
            with suppress(OSError, EOFError, zlib.error):
                return gzip.decompress(blob.data)
        return b""

    def _remember(self, state: FeedState) -> FeedState:
        with self._remembering:
            known = self._states.get(state.feed)
            if known is None or known.number < state.number:
                self._states[state.feed] = known = state
            return known


def _parsed(feed: str, checkpoint: bytes) -> FeedState:
    with suppress(ValidationError):  # The log can rebuild it.
        return FeedState.model_validate_json(checkpoint)
    return FeedState(feed=feed)


def _folded(state: FeedState, entry: Entry) -> FeedState:
    for event in entry.events:
        state.apply(event, entry.by, entry.number)
    state.number = entry.number
    return state
