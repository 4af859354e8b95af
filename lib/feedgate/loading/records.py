"""What loads keep in the store and in their targets. A new field needs a default."""

from datetime import datetime
from typing import Literal

from feedgate.core.record import Record

Stage = Literal["freeze", "stage", "publish"]
STAGES: tuple[Stage, ...] = ("freeze", "stage", "publish")
Kind = Literal[
    "string",
    "integer",
    "decimal",
    "float",
    "boolean",
    "date",
    "time",
    "timestamp",
    "zoned",
    "binary",
    "unknown",
]

DELIVERY_COLUMN = "_delivery_id"
CHUNK_COLUMN = "_feedgate_chunk"


class Column(Record):
    name: str
    kind: Kind = "unknown"
    digits: int = 0  # Of an exact number: before the point, and after it.
    scale: int = 0
    native: str | None = None  # Its type in PostgreSQL, if it comes from there.


class Piece(Record):
    """Rows of a Parquet file in the store."""

    key: str
    rows: int
    offset: int = 0
    delivery_id: str | None = None


class Chunk(Record):
    number: int
    rows: int
    pieces: tuple[Piece, ...] = ()  # None for a snapshot that lies on its source.
    span: tuple[str, str] | None = None  # In PostgreSQL: the row address before it, and its last.
    checksum: int | None = None  # Set where the source and the target can each compute it themselves.


class Snapshot(Record):
    id: str
    at: datetime
    definition: str  # A digest of the load's settings when it was made.
    base: str | None  # The snapshot that the final table had then.
    columns: tuple[Column, ...]
    chunks: tuple[Chunk, ...]
    direct: bool = False  # From PostgreSQL to PostgreSQL, with no decoding on the way.
    is_whole: bool = False  # The final table is to hold these rows and no others.
    # The rest is for feeds.
    log_number: int = 0
    deliveries: dict[str, int] = {}  # What the table is to hold, oldest first, each with its log entry.
    remove: tuple[str, ...] = ()
    rebuild: bool = False

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)


class TableState(Record):
    """Kept in the target, and changed in the same transaction as the table: the truth about what it holds."""

    owner: str
    definition: str
    snapshot: str
    frozen_at: datetime
    rows: int
    columns: tuple[Column, ...]
    deliveries: dict[str, int] = {}


class Published(Record):
    at: datetime
    frozen_at: datetime
    rows: int
    table: str
    definition: str
    log_number: int = 0
    deliveries: dict[str, int] = {}


class Status(Record):
    """Kept in the store, for people and for the next stage. Safety never rests on it."""

    name: str
    at: datetime
    stage: Stage = "freeze"  # The one that the state speaks of. Those before it are done.
    state: Literal["new", "queued", "running", "done", "failed"] = "new"
    error: str = ""
    retryable: bool = False
    frozen_at: datetime | None = None
    rows: int = 0
    chunks: int = 0
    rows_staged: int = 0
    chunks_staged: int = 0
    warnings: tuple[str, ...] = ()
    published: Published | None = None

    @property
    def waits_for_a_person(self) -> bool:
        return self.state == "failed" and not self.retryable

    @property
    def next_stage(self) -> Stage | None:
        """Where the run goes on. None once it has ended well."""
        return next(iter(STAGES[STAGES.index(self.stage) + (self.state == "done") :]), None)
