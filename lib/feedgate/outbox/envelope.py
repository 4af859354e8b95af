"""A message, with how its sending has gone. These are stored: a new field needs a default."""

import random
from datetime import datetime, timedelta
from typing import Literal, Self

from pydantic import JsonValue

from feedgate.core.backoff import doubling
from feedgate.core.record import Record
from feedgate.ledger.records import Message

_FIRST_WAIT, _LONGEST_WAIT = 30, 3600


class Envelope(Record):
    message: Message
    # `following` has been sent, and its channel still watches what comes of it. `stuck` waits for a person.
    state: Literal["waiting", "following", "stuck", "sent", "cancelled"] = "waiting"
    tries: int = 0  # Counted before each try, so above 1 an earlier one may have arrived unanswered.
    due_at: datetime | None = None  # None: at once.
    error: str = ""
    sent_at: datetime | None = None
    receipt: dict[str, JsonValue] = {}  # The channel's own notes.

    @property
    def is_closed(self) -> bool:
        return self.state in ("sent", "cancelled")

    def is_due(self, now: datetime) -> bool:
        return self.state in ("waiting", "following") and (self.due_at is None or self.due_at <= now)

    def sent(self, now: datetime) -> Self:
        return self.but(state="sent", sent_at=self.sent_at or now, error="", due_at=None)

    def failed(self, error: str, now: datetime, retry_after: float | None = None) -> Self:
        """To be tried again: when the service said, or after a wait that doubles, with jitter."""
        wait = doubling(_FIRST_WAIT, _LONGEST_WAIT, self.tries - 1) * random.uniform(0.8, 1.2)
        return self.but(
            error=error, due_at=now + timedelta(seconds=wait if retry_after is None else retry_after)
        )
