"""Frees the rows and files that rules stopped for what was, or was not, in other files. No one has to ask."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby

from feedgate.actions.effects import effect_of_reprocessing
from feedgate.actions.reprocess import judge_again
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.core.errors import FeedgateError
from feedgate.intake.examining import Examiner
from feedgate.intake.finishing import commit_decision
from feedgate.intake.freeing import freeing_verdict
from feedgate.intake.second_looks import due_markers, says_rows_left, stopping_rules
from feedgate.intake.workspace import Workspace
from feedgate.ledger.records import Delivery
from feedgate.ledger.state import FeedState, oldest_first
from feedgate.store.lease import is_leased, leased

# Without an end, each file of the other feed would bring a look at every orphan there has ever been.
ORPHANS_WAIT = timedelta(days=30)
_ROUNDS = 5  # Freed rows can free others, in a feed that looks in theirs. The next tick takes what is left.

logger = logging.getLogger(__name__)


def take_second_looks(workspace: Workspace, actor: Actor) -> None:
    """One feed's fault stops no other. Its markers stay, and the first fault is raised at the end."""
    actor.require(Role.ADMIN, "take a second look at stopped rows")
    faults: dict[str, FeedgateError] = {}
    for _ in range(_ROUNDS):
        done: list[str] = []
        for feed, markers in due_markers(workspace.store).items():
            try:
                if feed not in faults and _look(workspace, feed, any(map(says_rows_left, markers))):
                    done += markers
            except FeedgateError as error:
                faults[feed] = error
        if not done:
            break
        for marker in done:
            workspace.store.delete(marker)
    for fault in faults.values():
        raise fault


def follow_up(workspace: Workspace) -> None:
    """At once, for work that has itself succeeded, and so must not seem to fail. The tick tries again."""
    try:
        take_second_looks(workspace, SYSTEM)
    except FeedgateError as error:
        logger.warning("A second look at rows that rules have stopped is put off. %s", error)


def _waiting_on_other_files(workspace: Workspace, state: FeedState, have_rows_left: bool) -> list[Delivery]:
    """Oldest first, so that of two repeats the earlier one is freed."""
    since = workspace.now() - ORPHANS_WAIT
    return oldest_first(
        delivery
        for delivery in (*state.held(), *state.current())
        if any(
            delivery.attempts[0].by.at > since if rule.feed else have_rows_left
            for rule in stopping_rules(state, delivery)
        )
    )


def _look(workspace: Workspace, feed: str, have_rows_left: bool) -> bool:
    """False if it must be tried again. A worker that has the feed now may be judging by the files as they were."""
    if is_leased(workspace.store, feed) or (state := workspace.ledger.state(feed)).open:
        return False
    waiting = _waiting_on_other_files(workspace, state, have_rows_left)
    if have_rows_left:  # A file that waited to replace those rows has the first claim to their keys.
        resent = (d for d in state.held() if d.last.cause and d.last.cause.code == "resend")
        waiting = oldest_first((*waiting, *resent))
    return all(
        (_release if are_held else _free_rows)(workspace, feed, list(deliveries))
        for are_held, deliveries in groupby(waiting, lambda delivery: delivery.is_held)
    )


def _release(workspace: Workspace, feed: str, held: Sequence[Delivery]) -> bool:
    """A file that would fail just as it did gets no further attempt in its history."""
    targets = effect_of_reprocessing(workspace, SYSTEM, feed, [delivery.id for delivery in held]).targets
    if targets:
        judge_again(workspace, SYSTEM, targets).raise_for_faults()
    return True


def _free_rows(workspace: Workspace, feed: str, passed: Sequence[Delivery]) -> bool:
    with leased(workspace.store, feed, patience=0) as is_ours, Examiner(workspace) as examiner:
        return is_ours and all(_free(workspace, examiner, feed, delivery.id) for delivery in passed)


def _free(workspace: Workspace, examiner: Examiner, feed: str, delivery_id: str) -> bool:
    seen = workspace.ledger.state(feed)
    if seen.open:
        return False
    if not stopping_rules(seen, delivery := seen.deliveries[delivery_id]) or not delivery.is_live:
        return True
    if (verdict := freeing_verdict(workspace, examiner, seen, delivery)) is None:
        return True
    after = commit_decision(
        workspace, feed, workspace.author(SYSTEM), lambda state: [verdict] * (state.number == seen.number)
    )
    return after.deliveries[delivery_id].set_aside == verdict.set_aside
