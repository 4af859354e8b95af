"""The outbox in the store: one object a message, in `open/` until it is closed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Literal
from urllib.parse import quote, unquote

from feedgate.core.errors import FeedgateError, NotFoundError
from feedgate.core.threads import REQUEST_THREADS, side_by_side
from feedgate.ledger.records import Message
from feedgate.outbox.envelope import Envelope
from feedgate.store import layout
from feedgate.store.lease import leased
from feedgate.store.protocol import ObjectInfo, Store
from feedgate.store.records import (
    read_record,
    read_records,
    read_tagged,
    record_keys,
    swap_record,
    write_record,
)

# Gets its due envelopes, oldest first, and yields each, once, as it should now be stored. It may send several as one.
Channel = Callable[[Sequence[Envelope]], Iterable[Envelope]]


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def post(self, message: Message, due_at: datetime | None = None) -> bool:
        """False if this message has been posted before."""
        if self._store.stat(_key("closed", message.channel, message.id)):
            return False
        envelope = Envelope(message=message, due_at=due_at)
        return swap_record(self._store, _key("open", message.channel, message.id), envelope)

    def get(self, channel: str, message_id: str) -> Envelope | None:
        return self._read(_key("open", channel, message_id)) or self._read(
            _key("closed", channel, message_id)
        )

    def open_channels(self) -> set[str]:
        """One request when nothing is owed."""
        return {key.split("/")[-2] for key in record_keys(self._store, f"{layout.OUTBOX}open/")}

    def open(self, channel: str) -> list[Envelope]:
        """Oldest first."""
        return self._read_all(record_keys(self._store, _key("open", channel, "")))

    def closed(self, channel: str, most: int) -> list[Envelope]:
        """The last that were closed, oldest first."""
        reopened = self.listing("open", channel)
        items = [item for id_, item in self.listing("closed", channel).items() if id_ not in reopened]
        newest = sorted(items, key=lambda item: item.modified, reverse=True)[:most]
        return self._read_all(item.key for item in newest)

    def listing(self, folder: Literal["open", "closed"], channel: str) -> dict[str, ObjectInfo]:
        """By message id, with nothing read. A reopened message is in both folders."""
        prefix = _key(folder, channel, "")
        items = (item for item in self._store.list(prefix) if item.key.endswith(".json"))
        return {unquote(item.key[len(prefix) : -len(".json")]): item for item in items}

    def change(self, channel: str, message_id: str, change: Callable[[Envelope], Envelope]) -> Envelope:
        """Applies `change` to the envelope as it stands, whatever others do meanwhile. It can reopen one."""
        key, closed_key = (_key(folder, channel, message_id) for folder in ("open", "closed"))
        while True:
            opened, tag = read_tagged(self._store, Envelope, key)
            if (current := opened or self._read(closed_key)) is None:
                raise NotFoundError(f"The outbox has no message {message_id}.")
            changed = change(current)
            if changed.is_closed:
                write_record(self._store, closed_key, changed)
                self._store.delete(key)
                return changed
            if swap_record(self._store, key, changed, tag):
                return changed

    def send_due(self, name: str, channel: Channel, now: datetime) -> int:
        """Gives how many were tried. A channel that raises has its unanswered envelopes tried again later."""
        with leased(self._store, f"outbox-{name}", patience=0) as is_ours:
            due = [envelope for envelope in self.open(name) if envelope.is_due(now)] if is_ours else []
            counted = side_by_side(lambda envelope: self._count_try(envelope, now), due)
            tried = {envelope.message.id: envelope for envelope in counted if envelope.is_due(now)}
            answers = _answers(channel, [*tried.values()], now) if tried else ()
            with ThreadPoolExecutor(REQUEST_THREADS) as pool:  # No message waits while another is saved.
                list(pool.map(lambda answer: self._save(tried[answer.message.id], answer), answers))
        return len(due)

    def prune(self, closed_before: Callable[[str], datetime], most: int) -> dict[str, list[str]]:
        """Removes messages that were closed before their channel's time. Gives their ids, by channel."""
        removed: dict[str, list[str]] = {}
        for channel in list(self._store.folders(f"{layout.OUTBOX}closed/")):
            oldest, reopened = closed_before(channel), self.listing("open", channel)
            closed = self.listing("closed", channel).items()
            removed[channel] = [
                id_ for id_, item in closed if item.modified < oldest and id_ not in reopened
            ][:most]
            most -= len(removed[channel])
            self._store.delete_all([_key("closed", channel, id_) for id_ in removed[channel]])
        return removed

    def _count_try(self, envelope: Envelope, now: datetime) -> Envelope:
        if envelope.state != "waiting":
            return envelope
        message = envelope.message
        return self.change(message.channel, message.id, lambda e: e.but(tries=e.tries + e.is_due(now)))

    def _save(self, before: Envelope, after: Envelope) -> None:
        """What a person did during the try stands, unless this very try made the message go out."""
        went_out = before.state == "waiting" and after.state in ("sent", "following")
        self.change(
            after.message.channel, after.message.id, lambda now: after if went_out or now == before else now
        )

    def _read(self, key: str) -> Envelope | None:
        return read_record(self._store, Envelope, key)

    def _read_all(self, keys: Iterable[str]) -> list[Envelope]:
        return sorted(read_records(self._store, Envelope, keys), key=lambda e: (e.message.at, e.message.id))


def _answers(channel: Channel, due: Sequence[Envelope], now: datetime) -> Iterator[Envelope]:
    """The channel's own, and after its fault a failure for each that it has not answered."""
    unanswered = {envelope.message.id: envelope for envelope in due}
    try:
        for answer in channel(due):
            del unanswered[answer.message.id]
            yield answer
    except Exception as error:
        is_fit_to_show = isinstance(error, FeedgateError)  # A library's message may hold a secret.
        said = str(error) if is_fit_to_show else f"A fault in Feedgate ({type(error).__name__})."
        yield from (envelope.failed(said, now) for envelope in unanswered.values())
        if not is_fit_to_show:
            raise


def _key(folder: str, channel: str, message_id: str) -> str:
    return f"{layout.OUTBOX}{folder}/{channel}/" + (message_id and f"{quote(message_id, safe='')}.json")
