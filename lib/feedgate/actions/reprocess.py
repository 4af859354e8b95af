"""Judges files again, where they lie."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from pydantic import field_validator

from feedgate.actions.dispatch.channel import send_now
from feedgate.actions.report import OnResult, Report, run_feeds
from feedgate.core.actor import Actor, Role
from feedgate.core.feed_names import check_feed_name
from feedgate.core.record import Record
from feedgate.intake.arrivals import Task, arrivals_of, in_order
from feedgate.intake.worker import Result, work_on
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.identity import why_not_taken
from feedgate.ledger.records import Arrival, Delivery
from feedgate.ledger.state import FeedState
from feedgate.store.layout import place_of

# Judging one of these again would put rows in clean/ that were taken out, or that are there already.
_CLOSED = {
    "duplicate": "It is a duplicate: reprocess its original.",
    "withdrawn": "It was withdrawn: undo that first.",
    "replaced": "It was replaced by a later file.",
    "corrected": "A corrected file has passed in its place.",
}


class Target(Record):
    """A file as someone saw it. If it has been judged since, the request has been met."""

    feed: str
    id: str
    key: str
    attempts: int = 0
    arrival: Arrival | None = None  # For a file that comes from another feed.

    _check_feed = field_validator("feed")(check_feed_name)

    @classmethod
    def of(cls, feed: str, delivery: Delivery) -> "Target":
        return cls(feed=feed, id=delivery.id, key=delivery.key, attempts=len(delivery.attempts))

    @classmethod
    def of_row(cls, row: FileRow) -> "Target":
        return cls(feed=row.feed, id=row.id, key=row.key, attempts=row.attempts)


def why_closed(status: str) -> str | None:
    return _CLOSED.get(status)


def reprocess(
    workspace: Workspace,
    actor: Actor,
    targets: Sequence[Target],
    *,
    run: str | None = None,
    on_result: OnResult | None = None,
) -> Report:
    """In this process. A file moves only if its verdict changes."""
    from feedgate.actions.second_looks import follow_up  # It builds on this module.

    report = judge_again(workspace, actor, targets, run, on_result)
    follow_up(workspace)
    return report


def judge_again(
    workspace: Workspace,
    actor: Actor,
    targets: Sequence[Target],
    run: str | None = None,
    on_result: OnResult | None = None,
) -> Report:
    """Those files alone, without the second look at others that their verdicts may call for."""
    actor.require(Role.STEWARD, "reprocess files")
    by_feed: dict[str, dict[str, Target]] = {}
    for target in targets:
        actor.require(Role.STEWARD, "reprocess files", target.feed)
        by_feed.setdefault(target.feed, {})[target.id] = target
    if targets:
        workspace.store.check_safe_moves()

    def work(feed: str) -> Iterator[Result]:
        wanted = by_feed[feed]
        plan = _planner(workspace, [*wanted.values()])
        for result in work_on(workspace, feed, workspace.author(actor, run), plan, patience=math.inf):
            if result.id == WHOLE_FEED:
                wanted.clear()
            wanted.pop(result.id, None)
            yield result
        for target in wanted.values():
            yield result_of(workspace.ledger.known_state(feed), target, None) or skipped(workspace, target)

    report = run_feeds(by_feed, work, on_result)
    send_now(workspace)
    return report


def _planner(workspace: Workspace, targets: Sequence[Target]) -> Callable[[FeedState], list[Task]]:
    def plan(state: FeedState) -> list[Task]:
        owners = {d.key: d.id for d in state.deliveries.values() if d.standing != "reassigned"}

        def locate(target: Target) -> str | None:
            delivery = state.deliveries.get(target.id)
            key = delivery.key if delivery and not target.arrival else target.key
            has_left = delivery and delivery.standing == "reassigned" and not target.arrival
            if (
                has_left
                or (delivery and why_closed(delivery.status))
                or owners.get(key, target.id) != target.id
            ):
                return None
            return key if place_of(key) in ("processed", "failed") else None

        located = [(target, key) for target in targets if (key := locate(target))]
        stored = workspace.store.stat_all([key for _, key in located])
        found = [(t, stored[key]) for t, key in located if key in stored and not why_not_taken(stored[key])]
        tasks = []
        for (target, info), arrival in zip(
            found, arrivals_of(workspace, state, [i for _, i in found]), strict=True
        ):
            known = state.deliveries.get(target.id)
            as_it_came = target.arrival or (known.arrival if known else arrival)
            tasks.append(Task(as_it_came.but(id=target.id), info, target.attempts))
        return in_order(task for task in tasks if task.is_open(state))

    return plan


def result_of(state: FeedState, target: Target, since: datetime | None) -> Result | None:
    delivery = state.deliveries.get(target.id)
    if delivery and len(delivery.attempts) > target.attempts and delivery.last.entry not in state.open:
        return Result.of(state.feed, delivery)
    fault = state.faults.get(target.id) or state.faults.get(WHOLE_FEED)
    if fault and since and fault.at >= since:
        return Result(
            state.feed, target.id, target.key, "fault", fault.message, will_retry=bool(fault.retry_at)
        )
    return None


def skipped(workspace: Workspace, target: Target) -> Result:
    delivery = workspace.ledger.known_state(target.feed).deliveries.get(target.id)
    reason = (delivery and why_closed(delivery.status)) or "It is no longer where it was."
    return Result(target.feed, target.id, target.key, "skipped", reason)
