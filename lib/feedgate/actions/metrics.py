"""How it has been going."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from feedgate.actions import watching
from feedgate.actions.expecting import visible_states
from feedgate.contracts.history import describe_edit
from feedgate.contracts.model import Contract
from feedgate.core.actor import Actor, Role
from feedgate.core.words import listed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.file_rows import FileRow
from feedgate.monitoring import scorecard, series
from feedgate.monitoring.periods import Periods
from feedgate.monitoring.series import Figures, Statistic
from feedgate.monitoring.snoozes import EVERYTHING

if TYPE_CHECKING:
    from feedgate.services.cloudwatch import Series


@dataclass(frozen=True, slots=True)
class Question:
    periods: Periods
    statistic: Statistic | None = None  # None: the usual one for each measure.
    feeds: tuple[str, ...] = ()  # None named: all.


def figures(workspace: Workspace, actor: Actor, asked: Question) -> Figures:
    return series.figures(
        workspace.seen_by(actor), asked.periods, asked.statistic, asked.feeds, workspace.now().timestamp()
    )


def files_behind(
    workspace: Workspace, actor: Actor, name: str, start: float, end: float, feeds: Collection[str], most: int
) -> list[FileRow]:
    return series.files_behind(workspace.seen_by(actor), name, start, end, feeds, most)


def schema_changes(workspace: Workspace, actor: Actor, asked: Question) -> dict[int, list[str]]:
    """In words, by period. A feed's first columns are no change."""
    found: dict[int, list[str]] = {}
    for feed, state in visible_states(workspace, actor, asked.feeds).items():
        for old, new in pairwise(state.versions):
            number = asked.periods.number_of(new.by.at.timestamp())
            if number is not None and old.contract.columns and _schema(old.contract) != _schema(new.contract):
                edits = describe_edit(old.contract, old.contract.but(columns=new.contract.columns))
                found.setdefault(number, []).append(f"{feed}: {listed(edits, 2)}")
    return found


def scores(
    workspace: Workspace, actor: Actor, month: date, zone: ZoneInfo, feeds: Collection[str], by_feed: bool
) -> list[scorecard.Score]:
    states = visible_states(workspace, actor, feeds)
    return scorecard.scorecard(workspace.seen_by(actor), states, month, zone, workspace.now(), by_feed)


def first_arrival(workspace: Workspace, actor: Actor) -> datetime | None:
    [(first,)] = workspace.seen_by(actor).query(
        "SELECT min(arrived_at) FROM files WHERE attempts > 0 OR status = 'waiting'"
    )
    return None if first is None else datetime.fromtimestamp(first, UTC)


def cloudwatch_series(workspace: Workspace, actor: Actor) -> list["Series"]:
    """With `FileProcessed` first, also if it has been quiet for longer than CloudWatch lists."""
    from feedgate.services.cloudwatch import Series

    actor.require(Role.VIEWER, "see CloudWatch", EVERYTHING)
    return list(dict.fromkeys([Series("FileProcessed"), *watching.cloudwatch(workspace).series()]))


def cloudwatch_points(
    workspace: Workspace, actor: Actor, wanted: Sequence[tuple["Series", Statistic]], periods: Periods
) -> tuple[list[dict[datetime, float]], int]:
    """With the period in seconds, which is longer than was asked for where CloudWatch keeps no finer points."""
    from feedgate.services.cloudwatch import usable_period

    actor.require(Role.VIEWER, "see CloudWatch", EVERYTHING)
    start, end = (datetime.fromtimestamp(periods.edges[n], UTC) for n in (0, -1))
    seconds = usable_period(periods.seconds, start, workspace.now())
    return watching.cloudwatch(workspace).read(wanted, start, end, seconds), seconds


def _schema(contract: Contract) -> set[tuple[str, str, str]]:
    return {(column.key, column.name, column.type) for column in contract.columns}
