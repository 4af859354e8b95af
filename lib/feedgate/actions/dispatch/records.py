"""What a dispatch keeps in its envelope. These are stored: a new field needs a default."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from feedgate.core.record import Record
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Message
from feedgate.outbox.envelope import Envelope

CHANNEL = "github"

# `refused` is a fault in the settings or the repository. Like `waiting`, it is tried again by itself.
State = Literal["waiting", "refused", "sent", "running", "succeeded", "failed", "cancelled", "not_sent"]


class Order(Record):
    """The message's payload."""

    reason: Literal["new_schema", "changed_schema", "file", "by_hand"]
    version: int
    delivery_id: str | None = None
    by: str
    knew_github: bool = True  # False where the process that owed it had no repository in its settings.


class Progress(Record):
    """The envelope's receipt."""

    settled_tries: int = 0  # Up to this one, no try has started a run.
    refused: bool = False
    not_set_up: bool = False
    target: str = ""  # The repository, workflow and ref that it went to.
    run_id: int | None = None
    run_url: str = ""
    run_status: str | None = None
    conclusion: str | None = None
    pull_number: int | None = None
    pull_url: str = ""
    ended_at: datetime | None = None
    note: str = ""


@dataclass(frozen=True, slots=True)
class Dispatch:
    envelope: Envelope
    order: Order
    progress: Progress

    @classmethod
    def of(cls, envelope: Envelope) -> "Dispatch":
        order = Order.model_validate(envelope.message.payload)
        return cls(envelope, order, Progress.model_validate(envelope.receipt))

    @property
    def id(self) -> str:
        """Also the correlation id, which ends the run's name."""
        return self.envelope.message.id

    @property
    def feed(self) -> str:
        return self.envelope.message.feed or ""

    @property
    def at(self) -> datetime:
        return self.envelope.message.at

    @property
    def state(self) -> State:
        progress = self.progress
        if self.envelope.state == "waiting":
            return "refused" if progress.refused else "waiting"
        if self.envelope.sent_at is None:
            return "not_sent" if progress.not_set_up else "cancelled"
        if progress.conclusion is None:
            return "running" if progress.run_status == "in_progress" else "sent"
        return (
            "succeeded"
            if progress.conclusion == "success"
            else "cancelled"
            if progress.conclusion == "cancelled"
            else "failed"
        )

    @property
    def next_try(self) -> datetime | None:
        return self.envelope.due_at if self.envelope.state == "waiting" else None


def noting(envelope: Envelope, **changes: Any) -> Envelope:
    progress = Progress.model_validate(envelope.receipt).but(**changes)
    return envelope.but(receipt=progress.model_dump(mode="json", exclude_defaults=True))


def id_start(feed: str, delivery_id: str | None = None) -> str:
    """How the ids of a feed's or a file's dispatches start, so that a listing alone can pick them out."""
    return f"{digest(feed)[:8]}-" + (f"{delivery_id[:8]}-" if delivery_id else "")


def dispatch_id(feed: str, delivery_id: str | None, cause: str) -> str:
    return id_start(feed, delivery_id) + digest(f"{feed} {delivery_id} {cause}")[:12]


def message_for(message_id: str, feed: str, at: datetime, order: Order) -> Message:
    return Message(id=message_id, channel=CHANNEL, at=at, feed=feed, payload=order.model_dump(mode="json"))
