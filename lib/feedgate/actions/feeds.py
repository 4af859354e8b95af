"""Questions about feeds."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from rapidfuzz.fuzz import ratio

from feedgate.actions.expecting import late_feeds
from feedgate.contracts.model import Contract
from feedgate.core.actor import Actor, Role
from feedgate.core.column_names import column_key
from feedgate.core.feed_names import DATA_SUFFIX, is_passed_over, read_path
from feedgate.intake.workspace import Workspace
from feedgate.ledger.routes import FeedRoutes, Routes, read_routes
from feedgate.ledger.state import FeedState

Health = Literal["failing", "late", "waiting_on_partner", "draft", "paused", "retired", "no_files", "healthy"]
_FEWEST_TELLING_COLUMNS = 2


@dataclass(frozen=True, slots=True)
class FeedSummary:
    contract: Contract
    health: Health
    failed: int
    files: int
    last_arrival: datetime | None


@dataclass(frozen=True, slots=True)
class NameTest:
    feed: str | None  # None if no such file would be taken. As `Actor.name_for` gives it.
    data_date: date | None


def summaries(workspace: Workspace, actor: Actor) -> list[FeedSummary]:
    rows = workspace.seen_by(actor).query(
        """SELECT feed, count(*) FILTER (status = 'failed' AND NOT gone),
                  count(*) FILTER (status = 'waiting_on_partner' AND NOT gone), count(*), max(arrived_at)
           FROM files GROUP BY feed"""
    )
    figures = {feed: rest for feed, *rest in rows}
    found, late = [], late_feeds(workspace, actor)
    for feed, state in workspace.seen_by(actor).states().items():
        failed, rejected, files, last = figures.get(feed, (0, 0, 0, None))
        health = _health(state.contract, failed, rejected, files, feed in late)
        arrival = datetime.fromtimestamp(last, UTC) if last else None
        found.append(FeedSummary(state.contract, health, failed + rejected, files, arrival))
    return found


def lookalikes(workspace: Workspace, actor: Actor) -> dict[str, str]:
    """Drafted feeds whose columns are those of an older feed: likely a misnamed file. Each with that feed."""
    states = [
        s
        for s in workspace.seen_by(actor).states().values()
        if s.contract.columns and s.contract.status != "retired"
    ]
    states.sort(key=lambda state: (state.contract.status == "draft", state.versions[0].by.at))
    if not states or states[-1].contract.status != "draft":
        return {}
    # Matching each pair of feeds would take seconds, on a bucket whose hundreds of feeds are all drafts.
    known = [{_letters(name) for c in state.contract.columns for name in c.names} for state in states]
    found = {}
    for position, state in enumerate(states):
        if state.contract.status == "draft" and len(state.contract.columns) >= _FEWEST_TELLING_COLUMNS:
            names = {_letters(column.name) for column in state.contract.columns}
            older = [other for other, its in zip(states[:position], known, strict=False) if names <= its]
            older.sort(key=lambda other: -ratio(other.feed, state.feed))
            likely = next((other for other in older if _has_same_columns(state, other)), None)
            if likely and (state.live() or state.held()):
                found[state.feed] = likely.feed
    return found


def try_name(workspace: Workspace, actor: Actor, path: str, edited: Contract | None = None) -> NameTest:
    """Where a path below `incoming/` would go, also under patterns that are not saved yet."""
    actor.require(Role.VIEWER, "test a file name")
    path = path.strip().removeprefix(workspace.store.url()).lstrip("/").removeprefix("incoming/")
    if is_passed_over(path) or not DATA_SUFFIX.search(path):
        return NameTest(None, None)
    feeds = read_routes(workspace.store).feeds
    if edited:
        feeds = {**feeds, edited.feed: FeedRoutes(version=edited.version, patterns=edited.patterns)}
    feed = Routes(feeds=feeds).feed_of(f"incoming/{path}")
    return NameTest(actor.name_for(feed), read_path(path).day)


def _health(contract: Contract, failed: int, rejected: int, files: int, is_late: bool) -> Health:
    tests: tuple[tuple[object, Health], ...] = (
        (contract.status == "retired", "retired"),
        (failed, "failing"),
        (contract.policy.paused, "paused"),
        (rejected, "waiting_on_partner"),
        (is_late, "late"),
        (contract.status == "draft", "draft"),
        (not files, "no_files"),
    )
    return next((health for holds, health in tests if holds), "healthy")


def _letters(name: str) -> str:
    return column_key(name).replace("_", "")


def _has_same_columns(new: FeedState, old: FeedState) -> bool:
    required = {column.key for column in old.contract.columns if column.required}
    if not len(required) <= len(new.contract.columns) <= len(old.contract.columns):
        return False
    matched = old.contract.match([column.name for column in new.contract.columns])
    return len(matched) == len(new.contract.columns) and required <= {
        column.key for column in matched.values()
    }
