"""The entries of a feed's log. They are stored for good: a new field needs a default."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import RuleResult
from feedgate.core.problems import Problem
from feedgate.core.record import Record
from feedgate.ledger.records import Arrival, Author, Cause, DecisionKind, Message, Move, Outcome
from feedgate.reading.profile import Profile

FORMAT = 1
WHOLE_FEED = ""  # In place of a delivery id, for a fault that stops all of a feed's work.


class Judged(Record):
    event: Literal["judged"] = "judged"
    arrival: Arrival
    key: str  # Where the file belongs now.
    size: int
    sha256: str | None
    outcome: Outcome
    seconds: float = 0
    profile: Profile | None = None  # As read. A duplicate is not read.
    problems: tuple[Problem, ...] = ()  # As judged: the profile's, the contract's and the feed's.
    cause: Cause | None = None
    contract_version: int | None = None
    duplicate_of: str | None = None
    replaces: tuple[str, ...] = ()
    corrects: tuple[str, ...] = ()
    move: Move | None = None
    rules: tuple[RuleResult, ...] = ()  # None ran on a file that had failed before it came to them.
    set_aside: int = 0  # Rows of a passed file that are kept out of clean/.


class ContractChanged(Record):
    event: Literal["contract_changed"] = "contract_changed"
    contract: Contract
    reason: str = ""
    delivery_id: str | None = None
    automatic: bool = False  # A file made it by passing, whoever ran the worker.
    proposed_by: str | None = None  # Where the entry's author is the second person, who approved it.


class Proposed(Record):
    """A change that waits for a second person. It takes the place of its author's earlier one."""

    event: Literal["proposed"] = "proposed"
    contract: Contract  # Under the version that it was made from.
    reason: str = ""
    delivery_id: str | None = None


class Decided(Record):
    event: Literal["decided"] = "decided"
    kind: DecisionKind
    ids: tuple[str, ...]
    reason: str = ""
    detail: str = ""  # The code waived, the feed assigned to, or the note for the partner.


class Faulted(Record):
    event: Literal["faulted"] = "faulted"
    id: str
    key: str
    message: str
    retry_at: datetime | None


class Relocated(Record):
    """Something else took a delivery's destination before the move."""

    event: Literal["relocated"] = "relocated"
    id: str
    key: str


class TookOver(Record):
    """A worker left work copies behind. They are about to be deleted, so no one may commit them now."""

    event: Literal["took_over"] = "took_over"
    suspects: tuple[str, ...]


class Owed(Record):
    """In the same entry as its cause, so that neither is ever recorded without the other."""

    event: Literal["owed"] = "owed"
    messages: tuple[Message, ...]


class Done(Record):
    event: Literal["done"] = "done"
    entries: tuple[int, ...]


Event = Annotated[
    Judged | ContractChanged | Proposed | Decided | Faulted | Relocated | TookOver | Owed | Done,
    Field(discriminator="event"),
]


class Entry(Record):
    format: int = FORMAT
    number: int
    nonce: str  # Tells a writer that an entry is its own, when the reply to its write was lost.
    by: Author
    events: tuple[Event, ...]
