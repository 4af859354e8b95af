"""Hands completion events to the configured handlers, through the outbox."""

import logging
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pkgutil import resolve_name
from typing import NamedTuple

from feedgate.actions.runs.access import may_read, require_run
from feedgate.actions.runs.events import Completion
from feedgate.airflow_settings import HandlerSettings
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import FeedgateError, NotFoundError, ServiceUnavailableError, SettingsError
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.ledger.records import Message
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope
from feedgate.services.airflow import AllowedDag, AllowList

CHANNEL = "run_handlers"

logger = logging.getLogger(__name__)


class Handover(NamedTuple):
    handler: str
    event: Completion
    envelope: Envelope

    @classmethod
    def of(cls, envelope: Envelope) -> "Handover":
        payload = envelope.message.payload
        return cls(str(payload["handler"]), Completion.model_validate(payload["event"]), envelope)


def owe_to_handlers(workspace: Workspace, event: Completion) -> None:
    for name, handler in workspace.settings.airflow.handlers.items():
        if event.state in handler.on and any(fnmatchcase(event.name, glob) for glob in handler.dags):
            message = Message(
                id=f"{event.id}-{name}",
                channel=CHANNEL,
                at=event.ended_at,
                payload={"handler": name, "event": event.model_dump(mode="json")},
            )
            Outbox(workspace.store).post(message)


def send_to_handlers(workspace: Workspace, envelopes: Sequence[Envelope]) -> Iterator[Envelope]:
    """The outbox's channel."""
    for name, event, envelope in map(Handover.of, envelopes):
        handler = workspace.settings.airflow.handlers.get(name, HandlerSettings())
        try:
            _hand_over(name, handler, event, envelope.message.id)
        except FeedgateError as error:
            failed = envelope.failed(str(error), workspace.now(), getattr(error, "retry_after", None))
            yield failed if envelope.tries < handler.tries else failed.but(state="stuck", due_at=None)
        else:
            yield envelope.sent(workspace.now())


def failing_handovers(workspace: Workspace, actor: Actor) -> list[Handover]:
    """Those that wait for another try, and those that have had their last."""
    actor.require(Role.VIEWER, "see handlers")
    failing = (Handover.of(envelope) for envelope in Outbox(workspace.store).open(CHANNEL) if envelope.error)
    return [each for each in failing if may_read(actor, _dag_of(workspace, each.event))]


def replay(workspace: Workspace, actor: Actor, message_id: str) -> None:
    """The next tick hands the event over again, with all its tries."""
    _decide(workspace, actor, message_id, "Replayed", state="waiting", tries=0, due_at=None, error="")


def give_up(workspace: Workspace, actor: Actor, message_id: str) -> None:
    _decide(workspace, actor, message_id, "Gave up on", state="cancelled")


def _decide(workspace: Workspace, actor: Actor, message_id: str, verb: str, **changes: object) -> None:
    outbox = Outbox(workspace.store)
    if (envelope := outbox.get(CHANNEL, message_id)) is None:
        raise NotFoundError(f"No event is owed to a handler under the id {message_id}.")
    name, event, _ = Handover.of(envelope)
    dag = _dag_of(workspace, event)
    require_run(actor, dag, "decide about events of")
    outbox.change(CHANNEL, message_id, lambda now: now if now.is_closed else now.but(**changes))
    subject = f"{event.name}, run {event.run_id}, for the handler {name}"
    deed = Deed(by=workspace.author(actor), action=f"{verb} a run's event", subject=subject, feed=dag.feed)
    record_deed(workspace.store, deed)


def _dag_of(workspace: Workspace, event: Completion) -> AllowedDag:
    allowed = AllowList(workspace.settings.airflow)
    if event.dag_id in allowed:
        return allowed.by_id(event.dag_id)
    return AllowedDag(event.name, event.dag_id, Role.ADMIN)  # It has left the allow-list since.


def _hand_over(name: str, handler: HandlerSettings, event: Completion, message_id: str) -> None:
    if handler.url:
        from feedgate.services.webhook import post_json

        post_json(handler.url, event.model_dump(mode="json"), message_id, name=f"The handler {name}")
    elif handler.callable:
        try:
            resolve_name(handler.callable)(event)
        except (Exception, SystemExit) as error:
            # Its own message stays in the log: it can hold what the dashboard's users should not see.
            logger.exception("The handler %s failed.", name)
            raise ServiceUnavailableError(
                f"{handler.callable} raised {type(error).__name__}. The tick's log has the details."
            ) from None
    else:
        raise SettingsError(
            f"The handler {name} has no callable, and FEEDGATE_AIRFLOW__HANDLERS__{name.upper()}__URL "
            "is not set where the tick runs."
        )
