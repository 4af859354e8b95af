"""What the ledger knows about deliveries and contracts. These are stored: a new field needs a default."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import JsonValue

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import Tally
from feedgate.core.problems import Problem
from feedgate.core.record import Record, SlimRecord
from feedgate.store.layout import Place, place_of
from feedgate.store.protocol import ObjectInfo

Outcome = Literal["passed", "duplicate", "failed"]
# What became of a delivery after its verdict.
Standing = Literal["waiting_on_partner", "dismissed", "corrected", "withdrawn", "replaced", "reassigned"]
DecisionKind = Literal[
    "rejected",
    "dismissed",
    "reopened",
    "commented",
    "withdrawn",
    "restored",
    "replace",
    "add",
    "waived",
    "reassigned",
    "retried",
    "uploaded",
    "downloaded",
    "revealed",
    "proposed",
    "declined",
    "excused",
    "acknowledged",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Author(SlimRecord):
    actor: str
    at: datetime
    run: str | None = None  # The Airflow run, or in-process job, that did it.


class Cause(Record):
    """Failed files of one feed with the same cause have the same remedy."""

    code: str
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrival(SlimRecord):
    """A delivery, as it came."""

    id: str
    origin: str  # The key under which it was first seen.
    arrived_at: datetime
    data_date: date
    period: str | None = None  # The date in its path, if it has one.
    sequence: tuple[int, ...] = ()
    outcomes_elsewhere: tuple[Outcome, ...] = ()  # In the feeds that it was moved from.

    @property
    def age_order(self) -> tuple[date, tuple[int, ...], datetime, str]:
        return self.data_date, self.sequence, self.arrived_at, self.origin

    def covers_same_as(self, other: "Arrival") -> bool:
        """Whether both are for the same date, time and sequence number."""
        return self.period is not None and (self.period, self.sequence) == (other.period, other.sequence)


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt(SlimRecord):
    entry: int  # The log entry that has its profile and all of its problems.
    by: Author
    outcome: Outcome
    seconds: float
    cause: Cause | None = None
    contract_version: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Delivery(SlimRecord):
    arrival: Arrival
    key: str  # Where it lies now.
    size: int
    sha256: str | None  # None for a file refused unread.
    row_count: int
    attempts: tuple[Attempt, ...]
    problems: tuple[Problem, ...] = ()  # The first few of the last attempt, without cells.
    duplicate_of: str | None = None
    standing: Standing | None = None
    standing_since: datetime | None = None
    successor: str | None = None  # The delivery that corrected or replaced it, or the feed that took it.
    answer: Literal["replace", "add"] | None = None
    waived: tuple[str, ...] = ()  # Codes that a steward let it through in spite of.
    set_aside: int = 0  # Of `row_count`, which counts every row read.
    rules: tuple[Tally, ...] | None = None  # Only those that did not simply pass. None if no rule ran.

    @property
    def id(self) -> str:
        return self.arrival.id

    @property
    def passed_rows(self) -> int:
        return self.row_count - self.set_aside

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def place(self) -> Place | None:
        return place_of(self.key)

    @property
    def status(self) -> Outcome | Standing:
        return self.standing or self.last.outcome

    @property
    def is_live(self) -> bool:
        """Its rows are in `clean/`."""
        return self.last.outcome == "passed" and self.standing is None

    @property
    def is_held(self) -> bool:
        """It failed, and no one has closed it."""
        return self.last.outcome == "failed" and self.standing in (None, "waiting_on_partner")


class Decision(Record):
    kind: DecisionKind
    ids: tuple[str, ...]
    by: Author
    reason: str = ""
    detail: str = ""


class Version(Record):
    contract: Contract
    by: Author
    reason: str = ""
    delivery_id: str | None = None  # The file that brought it.
    automatic: bool = False
    proposed_by: str | None = None


class Fault(Record):
    """A fault of ours or an outage. Its file stays where it is."""

    key: str
    message: str
    at: datetime
    count: int = 1
    retry_at: datetime | None = None  # None: set apart until a person asks for another try.


class Message(Record):
    """Something owed to the outside. It holds counts, names and shapes, and never a cell."""

    id: str  # Made from its cause, so that owing it twice is owing it once, and a receiver can see a repeat.
    channel: str
    at: datetime
    payload: dict[str, JsonValue]
    feed: str | None = None


class Move(Record):
    source: ObjectInfo
    work_copy: ObjectInfo


class OpenWork(Record):
    """What a committed entry still has to bring about in the store."""

    moves: dict[str, Move] = {}  # By delivery id.
    deliveries: tuple[str, ...] = ()  # Whose clean files must be written or removed.
    contract_changed: bool = False
    messages: tuple[Message, ...] = ()  # To be put in the outbox.
