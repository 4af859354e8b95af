"""Which messages a commit owes, and which channel sends each. Channels load their clients when called."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from feedgate.actions import watching
from feedgate.actions.dispatch.channel import send_dispatches
from feedgate.actions.dispatch.owing import dispatches_owed
from feedgate.actions.runs.handlers import send_to_handlers
from feedgate.core.actor import Actor, Role
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Entry
from feedgate.ledger.records import Message
from feedgate.ledger.state import FeedState
from feedgate.monitoring import publishing, routing
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope
from feedgate.settings import Settings

REASSIGNED = "reassigned"


def _judge_reassigned(workspace: Workspace, due: Sequence[Envelope]) -> Iterable[Envelope]:
    from feedgate.actions.reassigning import judge_reassigned

    return judge_reassigned(workspace, due)


# Each is given the feed before an entry, the entry, and the feed after it.
SOURCES: list[Callable[[Settings, FeedState, Entry, FeedState], Iterable[Message]]] = [
    dispatches_owed,
    routing.alerts_owed,
    publishing.points_owed,
]

CHANNELS: dict[str, Callable[[Workspace, Sequence[Envelope]], Iterable[Envelope]]] = {
    "github": send_dispatches,
    routing.CHANNEL: watching.send_alerts,
    publishing.CHANNEL: watching.send_points,
    REASSIGNED: _judge_reassigned,
    "run_handlers": send_to_handlers,
}


def messages_owed(settings: Settings, before: FeedState, entry: Entry, after: FeedState) -> Iterator[Message]:
    for source in SOURCES:
        yield from source(settings, before, entry, after)


def send_outbox(workspace: Workspace, actor: Actor) -> None:
    actor.require(Role.STEWARD, "send waiting messages")
    outbox = Outbox(workspace.store)
    names = outbox.open_channels() & CHANNELS.keys()
    with ThreadPoolExecutor() as pool:  # One channel's fault or time-out holds up no other.
        sending = [
            pool.submit(outbox.send_due, name, partial(CHANNELS[name], workspace), workspace.now())
            for name in names
        ]
    for channel in sending:
        channel.result()
