"""All periodic work. Safe to repeat, and to run in two places at once."""

from collections.abc import Callable

from feedgate.actions.dispatch.sender import note_sender
from feedgate.actions.failures import clear_overcome_failures
from feedgate.actions.load_runs import keep_feeds_loaded
from feedgate.actions.messages import send_outbox
from feedgate.actions.pruning import prune_outbox
from feedgate.actions.report import run_feeds
from feedgate.actions.runs.completing import record_finished_runs
from feedgate.actions.second_looks import take_second_looks
from feedgate.actions.watching import keep_watch
from feedgate.core.actor import Actor, Role
from feedgate.core.scratch import clear_abandoned_scratch
from feedgate.core.threads import side_by_side
from feedgate.intake.arrivals import is_due
from feedgate.intake.worker import unfinished_feeds, work_on
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED
from feedgate.store.lease import leased_among


def tick(workspace: Workspace, actor: Actor) -> None:
    """One chore's fault stops no other. The first is raised at the end."""
    actor.require(Role.ADMIN, "run the periodic work")
    faults = []
    for chore in _CHORES:
        try:
            chore(workspace, actor)
        except Exception as error:
            faults.append(error)
    if faults:
        raise faults[0]


def _finish_interrupted_work(workspace: Workspace, actor: Actor) -> None:
    by, ledger = workspace.author(actor), workspace.ledger
    unfinished = unfinished_feeds(workspace)
    states = side_by_side(ledger.state, unfinished - leased_among(workspace.store, unfinished))
    feeds = [state.feed for state in states if is_due(state, WHOLE_FEED, by.at)]
    run_feeds(
        feeds, lambda feed: work_on(workspace, feed, by, lambda _: (), patience=0), None
    ).raise_for_faults()


_CHORES: tuple[Callable[[Workspace, Actor], object], ...] = (
    lambda *_: clear_abandoned_scratch(),
    _finish_interrupted_work,
    take_second_looks,
    keep_feeds_loaded,
    record_finished_runs,
    clear_overcome_failures,
    note_sender,
    keep_watch,
    send_outbox,  # After those that post, so that it takes their messages.
    prune_outbox,
)
