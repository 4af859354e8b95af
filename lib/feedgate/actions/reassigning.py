"""Moves misnamed files to another feed. That takes an entry in each log, so the first owes the second."""

import uuid
from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter

from feedgate.actions.messages import REASSIGNED
from feedgate.actions.reprocess import Target, reprocess
from feedgate.core.actor import Actor, Role
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Owed
from feedgate.ledger.records import Delivery, Message
from feedgate.ledger.state import FeedState
from feedgate.outbox.envelope import Envelope
from feedgate.store.lease import is_leased


def targets_in(right: FeedState, deliveries: Sequence[Delivery]) -> list[Target]:
    """The deliveries of another feed, as files for `right` to judge."""

    def target(delivery: Delivery) -> Target:
        known = right.deliveries.get(delivery.id)
        outcomes = (*delivery.arrival.outcomes_elsewhere, *(attempt.outcome for attempt in delivery.attempts))
        return Target(
            feed=right.feed,
            id=delivery.id,
            key=delivery.key,
            attempts=len(known.attempts) if known else 0,
            arrival=delivery.arrival.but(outcomes_elsewhere=tuple(dict.fromkeys(outcomes))),
        )

    return [*map(target, deliveries)]


def judging_owed(workspace: Workspace, actor: Actor, targets: Sequence[Target]) -> Owed:
    payload = {"actor": actor.name, "targets": [target.model_dump(mode="json") for target in targets]}
    fields = {"id": uuid.uuid4().hex, "channel": REASSIGNED, "at": workspace.now(), "feed": targets[0].feed}
    return Owed(messages=(Message.model_validate({**fields, "payload": payload}),))


def judge_reassigned(workspace: Workspace, due: Sequence[Envelope]) -> Iterator[Envelope]:
    """The outbox's channel. Mostly the steward's own run has been quicker, and nothing is left to do."""
    for envelope in due:
        payload = envelope.message.payload
        targets = TypeAdapter(list[Target]).validate_python(payload["targets"])
        if is_leased(workspace.store, targets[0].feed):  # The tick must not wait for a huge file.
            yield envelope
            continue
        report = reprocess(workspace, Actor(str(payload["actor"]), Role.STEWARD), targets)
        fault = next((result for result in report.results if result.outcome == "fault"), None)
        yield envelope.failed(fault.message, workspace.now()) if fault else envelope.sent(workspace.now())
