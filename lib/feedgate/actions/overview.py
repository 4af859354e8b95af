"""What needs a steward now, and how the feeds are doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from feedgate.core.actor import Actor
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED
from feedgate.ledger.file_rows import FileRow, split_columns
from feedgate.ledger.identity import digest
from feedgate.ledger.records import Cause, Decision, Fault
from feedgate.ledger.state import FeedState

DayState = Literal["passed", "failed", "waiting", "closed"]
_HELD = "status IN ('failed', 'waiting_on_partner') AND NOT gone"


@dataclass(frozen=True, slots=True)
class Group:
    """Failed files of one feed with one cause."""

    feed: str
    cause: Cause
    waits_on_partner: bool
    ids: tuple[str, ...]  # Oldest first.
    keys: tuple[str, ...]
    message: str  # Of the oldest.
    since: datetime
    oldest: date  # The data date of the oldest.

    @property
    def id(self) -> str:
        return digest(repr((self.feed, self.cause.code, self.cause.columns, self.waits_on_partner)))


@dataclass(frozen=True, slots=True)
class Stuck:
    """Files that one fault of ours keeps where they are."""

    feed: str
    fault: Fault
    ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Figures:
    passed: int
    failed: int
    duplicates: int
    rows: int
    median_seconds: float | None  # From landing to the verdict.


def failure_groups(workspace: Workspace, actor: Actor, feed: str | None = None) -> list[Group]:
    """The largest first."""
    by_age = "ORDER BY data_date, arrived_at, key"
    rows = workspace.seen_by(actor).query(
        f"""SELECT feed, cause, cause_columns, status <> 'failed', list(id {by_age}), list(key {by_age}),
                   first(message {by_age}), min(if(status = 'failed', judged_at, standing_since)) AS since,
                   min(data_date)
            FROM files WHERE {_HELD} AND feed = coalesce(?, feed)
            GROUP BY ALL ORDER BY count(*) DESC, since DESC""",
        [feed],
    )
    return [
        Group(
            name,
            Cause(code=code, columns=split_columns(columns)),
            waits,
            tuple(ids),
            tuple(keys),
            message,
            datetime.fromtimestamp(since, UTC),
            oldest,
        )
        for name, code, columns, waits, ids, keys, message, since, oldest in rows
    ]


def conversation(workspace: Workspace, group: Group) -> list[Decision]:
    """The notes sent about a group's files, and the comments on them, oldest first."""
    ids = set(group.ids)
    decisions = workspace.ledger.known_state(group.feed).decisions
    return [d for d in decisions if d.kind in ("rejected", "commented") and not ids.isdisjoint(d.ids)]


def stuck_work(workspace: Workspace, actor: Actor) -> list[Stuck]:
    troubled = [state for state in workspace.seen_by(actor).states().values() if state.faults]
    ids = [subject for state in troubled for subject in state.faults]
    sql = "SELECT id FROM files WHERE place = 'incoming' AND id IN (SELECT unnest(?))"
    still_there = {
        WHOLE_FEED,
        *(found for (found,) in (workspace.seen_by(actor).query(sql, [ids]) if ids else ())),
    }
    stuck = []
    for state in troubled:
        by_message: dict[str, list[str]] = {}
        for subject in sorted(still_there & state.faults.keys()):
            by_message.setdefault(state.faults[subject].message, []).append(subject)
        stuck += [Stuck(state.feed, state.faults[same[0]], tuple(same)) for same in by_message.values()]
    return stuck


def without_record(workspace: Workspace, actor: Actor) -> tuple[Sequence[FileRow], Sequence[FileRow]]:
    """The files that another tool put in `failed/`, and those in `incoming/` that are not data files."""
    return (
        workspace.seen_by(actor).rows("place = 'failed' AND status = 'unrecorded'"),
        workspace.seen_by(actor).rows("place = 'incoming' AND status = 'not_taken'"),
    )


def today(workspace: Workspace) -> date:
    return workspace.now().astimezone(workspace.settings.timezone).date()


def figures_of_day(workspace: Workspace, actor: Actor, day: date) -> Figures:
    """`failed` counts the files first judged that day that have not passed since."""
    zone = workspace.settings.timezone
    start, end = (datetime.combine(d, time(), zone).timestamp() for d in (day, day + timedelta(days=1)))
    [row] = workspace.seen_by(actor).query(
        """SELECT count(*) FILTER (passed), count(*) FILTER (judged AND cause IS NOT NULL),
                  count(*) FILTER (judged AND status = 'duplicate'),
                  coalesce(sum(row_count - set_aside) FILTER (passed), 0),
                  median(greatest(0, judged_at - arrived_at)) FILTER (judged)
           FROM (SELECT *, passed_at >= $1 AND passed_at < $2 AS passed, judged_at >= $1 AND judged_at < $2 AS judged
                 FROM files)""",
        [start, end],
    )
    return Figures(*row)


def day_states(
    workspace: Workspace, actor: Actor, first: date, last: date
) -> dict[tuple[str, date], tuple[DayState, int]]:
    """For each feed and data date with files: the state that most needs attention, and how many files."""
    rows = workspace.seen_by(actor).query(
        f"""SELECT feed, data_date, count(*),
                   CASE WHEN bool_or({_HELD}) THEN 'failed' WHEN bool_or(status = 'waiting') THEN 'waiting'
                        WHEN bool_or(place = 'processed' AND status IN ('passed', 'duplicate', 'unrecorded'))
                        THEN 'passed' WHEN bool_or(status = 'unrecorded') THEN 'failed' ELSE 'closed' END
            FROM files WHERE data_date BETWEEN ? AND ? AND feed <> '' GROUP BY ALL""",
        [first, last],
    )
    return {(feed, day): (state, files) for feed, day, files, state in rows}


def drafts(workspace: Workspace, actor: Actor) -> list[FeedState]:
    states = workspace.seen_by(actor).states().values()
    return [state for state in states if state.contract.status == "draft" and state.contract.columns]


def proposals(workspace: Workspace, actor: Actor) -> list[FeedState]:
    """The feeds with a change that waits for a second person."""
    return [state for state in workspace.seen_by(actor).states().values() if state.proposal]
