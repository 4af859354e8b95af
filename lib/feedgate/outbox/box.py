"""The outbox in the store: one object a message, in `open/` until it is closed."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Literal
from urllib.parse import quote, unquote

from feedgate.core.errors import FeedgateError, NotFoundError
from feedgate.ledger.records import Message
from feedgate.outbox.envelope import Envelope
from feedgate.store import layout
from feedgate.store.lease import leased
from feedgate.store.protocol import ObjectInfo, Store

# Gets its due envelopes, oldest first, and yields each as it should now be stored. It may send several as one.
Channel = Callable[[Sequence[Envelope]], Iterable[Envelope]]

REQUEST_THREADS = 16


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store

    def post(self, message: Message, due_at: datetime | None = None) -> bool:
        """False if this message has been posted before."""
        if self._store.stat(_key("closed", message.channel, message.id)):
            return False
        data = Envelope(message=message, due_at=due_at).model_dump_json().encode()
        return self._store.swap(_key("open", message.channel, message.id), data, None)

    def get(self, channel: str, message_id: str) -> Envelope | None:
        return self._read(_key("open", channel, message_id)) or self._read(
            _key("closed", channel, message_id)
        )

    def open_channels(self) -> set[str]:
        """One request when nothing is owed."""
        return {key.split("/")[-2] for key in self._keys(f"{layout.OUTBOX}open/")}

    def open(self, channel: str) -> list[Envelope]:
        """Oldest first."""
        return self._read_all(self._keys(_key("open", channel, "")))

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
            blob = self._store.read(key)
            current = Envelope.model_validate_json(blob.data) if blob else self._read(closed_key)
            if current is None:
                raise NotFoundError(f"The outbox has no message {message_id}.")
            changed = change(current)
            data = changed.model_dump_json().encode()
            if changed.is_closed:
                self._store.write(closed_key, data)
                self._store.delete(key)
                return changed
            if self._store.swap(key, data, blob.tag if blob else None):
                return changed

    def send_due(self, name: str, channel: Channel, now: datetime) -> int:
        """Gives how many were tried. A channel that raises has its unanswered envelopes tried again later."""
        with leased(self._store, f"outbox-{name}", patience=0) as is_ours:
            due = [envelope for envelope in self.open(name) if envelope.is_due(now)] if is_ours else []
            with ThreadPoolExecutor(REQUEST_THREADS) as pool:
                counted = pool.map(lambda envelope: self._count_try(envelope, now), due)
                unanswered = {envelope.message.id: envelope for envelope in counted if envelope.is_due(now)}
            try:
                for answered in channel([*unanswered.values()]) if unanswered else ():
                    self._save(unanswered.pop(answered.message.id, answered), answered)
            except Exception as error:
                is_fit_to_show = isinstance(error, FeedgateError)  # A library's message may hold a secret.
                said = str(error) if is_fit_to_show else f"A fault in Feedgate ({type(error).__name__})."
                for envelope in unanswered.values():
                    self._save(envelope, envelope.failed(said, now))
                if not is_fit_to_show:
                    raise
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
            with ThreadPoolExecutor(REQUEST_THREADS) as pool:
                list(pool.map(self._store.delete, [_key("closed", channel, id_) for id_ in removed[channel]]))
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

    def _keys(self, prefix: str) -> list[str]:
        return [item.key for item in self._store.list(prefix) if item.key.endswith(".json")]

    def _read(self, key: str) -> Envelope | None:
        blob = self._store.read(key)
        return Envelope.model_validate_json(blob.data) if blob else None

    def _read_all(self, keys: Iterable[str]) -> list[Envelope]:
        with ThreadPoolExecutor(REQUEST_THREADS) as pool:
            return sorted(
                filter(None, pool.map(self._read, keys)), key=lambda e: (e.message.at, e.message.id)
            )


def _key(folder: str, channel: str, message_id: str) -> str:
    return f"{layout.OUTBOX}{folder}/{channel}/" + (message_id and f"{quote(message_id, safe='')}.json")
