"""All periodic work. Safe to repeat, and to run in two places at once."""

from feedgate.actions.report import run_feeds
from feedgate.core.actor import Actor, Role
from feedgate.intake.arrivals import is_due
from feedgate.intake.worker import unfinished_feeds, work_on
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED


def tick(workspace: Workspace, actor: Actor) -> None:
    """Finish what a worker or a dashboard left half done."""
    actor.require(Role.ADMIN, "run the periodic work")
    by, ledger = workspace.author(actor), workspace.ledger
    feeds = [feed for feed in unfinished_feeds(workspace) if is_due(ledger.state(feed), WHOLE_FEED, by.at)]
    run_feeds(
        feeds, lambda feed: work_on(workspace, feed, by, lambda _: (), patience=0), None
    ).raise_for_faults()
