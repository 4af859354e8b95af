"""Questions about files, answered from the index."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from feedgate.core.actor import Actor
from feedgate.core.errors import NotFoundError
from feedgate.core.feed_names import DATA_SUFFIX
from feedgate.intake.arrivals import arrivals_of, why_waiting
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState
from feedgate.store.layout import PLACES, Place

_SHORTEST_ID = 6
_JUST_LANDED = 600  # Seconds.


@dataclass(frozen=True, slots=True)
class FileFilter:
    place: Place | None = None
    folder: str = ""  # Below the prefix, with no slash at either end. Sub-folders are included.
    search: str = ""  # Words that the key must all contain, or an id.
    feeds: Collection[str] = ()
    statuses: Collection[str] = ()
    since: date | None = None  # Of the data date, else the day of arrival.
    until: date | None = None

    def sql(self) -> tuple[str, list[object]]:
        # Without its ending, a whole name also finds the files that were sent under it and got a suffix.
        words = DATA_SUFFIX.sub("", self.search.strip()).lower().split()
        day = "coalesce(data_date, make_timestamp((arrived_at * 1e6)::BIGINT)::DATE)"
        tests: list[tuple[str, object]] = [
            ("place = ?", self.place),
            ("starts_with(key, place || '/' || ? || '/')", self.folder),
            ("list_contains(?, feed)", list(self.feeds)),
            ("list_contains(?, status)", list(self.statuses)),
            (f"{day} >= ?", self.since),
            (f"{day} <= ?", self.until),
            *(("contains(lower(key || ' ' || feed || ' ' || id), ?)", word) for word in words),
        ]
        used = [(test, value) for test, value in tests if value]
        return " AND ".join(test for test, _ in used) or "true", [value for _, value in used]


def list_files(
    workspace: Workspace, actor: Actor, wanted: FileFilter, limit: int | None = None
) -> list[FileRow]:
    """Newest first."""
    where, values = wanted.sql()
    return workspace.seen_by(actor).rows(
        f"{where} ORDER BY arrived_at DESC, key DESC LIMIT ?", [*values, limit]
    )


def count_files(workspace: Workspace, actor: Actor, wanted: FileFilter) -> dict[Place, int]:
    where, values = wanted.sql()
    counts = dict(
        workspace.seen_by(actor).query(
            f"SELECT place, count(*) FROM files WHERE {where} GROUP BY place", values
        )
    )
    return {place: counts.get(place, 0) for place in PLACES}


def has_news_coming(workspace: Workspace, actor: Actor) -> bool:
    """Whether a file has landed in the last minutes, and waits for its verdict."""
    sql = "SELECT 1 FROM files WHERE status = 'waiting' AND arrived_at > ? LIMIT 1"
    return bool(workspace.seen_by(actor).query(sql, [workspace.now().timestamp() - _JUST_LANDED]))


def folders_in(workspace: Workspace, actor: Actor, place: Place | None, most: int = 500) -> list[str]:
    """Every folder that has files below it, the shallowest first where there are too many."""
    sql = "SELECT DISTINCT parse_dirpath(key, 'forward_slash') FROM files WHERE place = coalesce(?, place)"
    paths = (path.split("/")[1:] for (path,) in workspace.seen_by(actor).query(sql, [place]))
    folders = {"/".join(parts[:depth]) for parts in paths for depth in range(1, len(parts) + 1)}
    return sorted(sorted(folders, key=lambda folder: folder.count("/"))[:most])


def feeds_with_files(workspace: Workspace, actor: Actor) -> list[str]:
    return [
        feed
        for (feed,) in workspace.seen_by(actor).query(
            "SELECT DISTINCT feed FROM files WHERE feed <> '' ORDER BY 1"
        )
    ]


def find_file(workspace: Workspace, actor: Actor, reference: str) -> FileRow:
    """By its id, the start of its id, or its key."""
    start = reference if len(reference) >= _SHORTEST_ID else None
    rows = workspace.seen_by(actor).rows("key = ? OR starts_with(id, ?) LIMIT 2", [reference, start])
    if len(rows) != 1:
        raise NotFoundError(f"{'Several files have' if rows else 'No file has'} the id or key {reference}.")
    return rows[0]


def files_by_id(workspace: Workspace, actor: Actor, ids: Collection[str]) -> list[FileRow]:
    return (
        workspace.seen_by(actor).rows("id IN (SELECT unnest(?)) ORDER BY arrived_at", [list(ids)])
        if ids
        else []
    )


def record_of(workspace: Workspace, row: FileRow) -> tuple[FeedState, Delivery | None]:
    state = workspace.ledger.known_state(row.feed) if row.feed else FeedState(feed="")
    return state, state.deliveries.get(row.id) if row.attempts else None


def why_still_waiting(workspace: Workspace, row: FileRow) -> str | None:
    """For a file in `incoming/`: what keeps it there, if anything does."""
    if row.status == "not_taken":
        return row.message
    state, _ = record_of(workspace, row)
    if fault := state.faults.get(row.id) or state.faults.get(WHOLE_FEED):
        return fault.message
    info = workspace.index.listed_object(row.key)
    return why_waiting(state, arrivals_of(workspace, state, [info])[0]) if info else None


def public_record(workspace: Workspace, row: FileRow) -> dict[str, object]:
    """The form that `feedgate files --json` prints."""
    _, delivery = record_of(workspace, row)
    return {
        "id": row.id,
        "key": row.key,
        "feed": row.feed or None,
        "state": row.place,
        "sha256": delivery.sha256 if delivery else None,
        "row_count": row.row_count,
        "duplicate_of": delivery.duplicate_of if delivery else None,
        "problems": [problem.public() for problem in delivery.problems] if delivery else [],
        "status": row.status,
        "data_date": row.data_date,
        "attempts": row.attempts,
        "gone": row.gone,
        "waiting_because": why_still_waiting(workspace, row) if row.place == "incoming" else None,
    }
