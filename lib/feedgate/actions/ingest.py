"""Takes what is in `incoming/`."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

from feedgate.actions.dispatch.channel import send_now
from feedgate.actions.report import OnResult, Report, run_feeds
from feedgate.actions.second_looks import follow_up
from feedgate.actions.tick import tick
from feedgate.core.actor import Actor, Role
from feedgate.core.threads import side_by_side
from feedgate.intake.arrivals import Listing, Task, due_tasks, is_due, list_incoming, seconds_until_whole
from feedgate.intake.faults import describe
from feedgate.intake.lookout import Lookout
from feedgate.intake.worker import Result, unfinished_feeds, work_on
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import WHOLE_FEED
from feedgate.ledger.state import FeedState
from feedgate.store.lease import leased_among
from feedgate.store.protocol import ObjectInfo

# Long enough for another run's small files, short enough that its huge one does not hold this run up.
_PATIENCE = 5.0
_LONGEST_OUTAGE_PAUSE = 30.0
_TICK_SECONDS = 60.0

logger = logging.getLogger(__name__)


def survey(
    workspace: Workspace, actor: Actor, files: Mapping[str, list[ObjectInfo]] | None = None
) -> dict[str, list[Task]]:
    """The feeds that have work due, and no worker. One with no files has work that was left unfinished."""
    actor.require(Role.VIEWER, "see waiting files")
    files = list_incoming(workspace) if files is None else files
    unfinished = unfinished_feeds(workspace)
    feeds, work = {*files, *unfinished}, {}
    # Leases first: a busy feed's log is long, and growing.
    for state in side_by_side(workspace.ledger.state, feeds - leased_among(workspace.store, feeds)):
        feed = state.feed
        tasks = due_tasks(workspace, state, files.get(feed, ()))
        has_work = tasks or state.open or feed in unfinished
        if has_work and is_due(state, WHOLE_FEED, workspace.now()):
            work[feed] = tasks
    return work


def ingest(
    workspace: Workspace,
    actor: Actor,
    *,
    feeds: Collection[str] | None = None,
    run: str | None = None,
    on_result: OnResult | None = None,
    on_plan: Callable[[int], None] | None = None,
    retry_faults: bool = False,
    patience: float = _PATIENCE,
) -> Report:
    """Judge every file that is due, in those feeds or all. `on_plan` is told how many files were found.

    `patience` is how long to wait for a feed that another worker has.
    """
    actor.require(Role.STEWARD, "take in files")
    listing = Listing(workspace)
    files = listing.files
    chosen = {*files, *unfinished_feeds(workspace)} if feeds is None else set(feeds)
    chosen = {feed for feed in chosen if actor.can(Role.STEWARD, feed)}
    listed = [info for feed in chosen for info in files.get(feed, ())]
    if on_plan:
        on_plan(len(listed))
    if chosen:
        workspace.store.check_safe_moves()
    if feeds is None:  # Whoever has just copied a file in, and asks for everything, means that one too.
        time.sleep(max((seconds_until_whole(workspace, info) for info in listed), default=0))
    by = workspace.author(actor, run)

    def plan(state: FeedState) -> list[Task]:
        untaken.discard(state.feed)
        return due_tasks(workspace, state, listing.files_of(state), retry_faults=retry_faults)

    def work(patience: float, feed: str) -> Iterator[Result]:
        if is_due(workspace.ledger.known_state(feed), WHOLE_FEED, workspace.now(), retry_faults=retry_faults):
            for result in work_on(workspace, feed, by, plan, patience):
                untaken.discard(feed)
                yield result

    # The free feeds go first: runs that overlap would otherwise queue behind each other.
    untaken, report = set(chosen), Report()
    for wait in (0.0, patience):
        lightest_first = sorted(untaken, key=lambda feed: _total_size(files.get(feed, [])))
        report = Report(report.results + run_feeds(lightest_first, partial(work, wait), on_result).results)
    if feeds is None and report.results:  # Whoever names the feeds runs beside a tick, which does this.
        follow_up(workspace)
    send_now(workspace)
    return report


def watch(
    workspace: Workspace, actor: Actor, stop: threading.Event, on_result: OnResult | None = None
) -> None:
    """What the DAGs do, in this process, until `stop` is set. An outage is logged and waited out."""
    rounds: dict[Future[Report | None], set[str]] = {}  # Each with the feeds that it has not reached yet.

    def start(feeds: set[str]) -> None:
        def report(result: Result) -> None:
            feeds.discard(result.feed)  # From here on its lease keeps it out of the survey.
            if on_result:
                on_result(result)

        rounds[pool.submit(ingest, workspace, actor, feeds=tuple(feeds), on_result=report)] = feeds

    # Rounds overlap, so that a huge file delays only its feed.
    with ThreadPoolExecutor(8) as pool, closing(Lookout(workspace)) as lookout:
        pause, next_tick = lookout.nap, 0.0
        while not stop.is_set():
            try:
                for ended in [future for future in rounds if future.done()]:
                    del rounds[ended]
                    lookout.note_news()  # More may have come for its feeds meanwhile.
                    ended.result()
                if (files := lookout.look()) is not None and (
                    feeds := set(survey(workspace, actor, files)).difference(*rounds.values())
                ):
                    start(feeds)
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + _TICK_SECONDS
                    rounds[pool.submit(tick, workspace, actor)] = set()  # A slow service must delay no file.
                pause = lookout.nap
            except Exception as error:
                logger.warning("%s", describe(error))
                pause = min(pause * 4, _LONGEST_OUTAGE_PAUSE)
            stop.wait(pause)


def _total_size(files: list[ObjectInfo]) -> int:
    return sum(info.size for info in files)
