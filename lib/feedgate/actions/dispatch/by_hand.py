"""What people do with dispatches: preview, send, try again and cancel."""

import io
import uuid
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from feedgate.actions.contracts import feed_state
from feedgate.actions.dispatch import payload
from feedgate.actions.dispatch.queries import find_dispatch
from feedgate.actions.dispatch.records import CHANNEL, Dispatch, Order, dispatch_id, message_for, noting
from feedgate.actions.dispatch.sender import current_target
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError
from feedgate.intake.workspace import Workspace
from feedgate.ledger.journal import Deed, record_deed
from feedgate.outbox.box import Outbox
from feedgate.outbox.envelope import Envelope


@dataclass(frozen=True, slots=True)
class Preview:
    id: str  # Sending one preview twice makes one dispatch.
    feed: str
    order: Order
    document: dict[str, Any]
    inputs: dict[str, str]

    def files(self) -> dict[str, str]:
        """What the workflow would write into a repository that has no mapping for the feed yet."""
        from feedgate.mapping.generating import generate

        return generate(self.document).files


def preview(workspace: Workspace, actor: Actor, feed: str, delivery_id: str | None = None) -> Preview:
    """Today's contract, with the figures of that file or else of the newest. Nothing is stored."""
    actor.require(Role.VIEWER, "preview a dispatch", feed)
    state = feed_state(workspace, actor, feed)
    if not state.contract.columns:
        raise InvalidRequestError(f"{feed} has no schema to send yet: no file of it has passed.")
    delivery = state.delivery(delivery_id) if delivery_id else state.latest()
    if delivery and not delivery.is_live:
        raise InvalidRequestError(f"{delivery.key} is not among the feed's passed files. Choose one that is.")
    order = Order(
        reason="by_hand",
        version=state.contract.version,
        delivery_id=delivery.id if delivery else None,
        by=actor.name,
    )
    new_id = dispatch_id(feed, order.delivery_id, uuid.uuid4().hex)
    document = payload.document_of(workspace, state, order)
    return Preview(new_id, feed, order, document, payload.inputs_of(workspace, document, new_id))


def preview_of(workspace: Workspace, actor: Actor, dispatch: Dispatch) -> Preview:
    """With the inputs as they were last tried, or else as they would go now."""
    actor.require(Role.VIEWER, "see a dispatch", dispatch.feed)
    document = payload.document_of(workspace, workspace.ledger.state(dispatch.feed), dispatch.order)
    inputs = payload.stored_inputs(workspace, dispatch.id) or payload.inputs_of(
        workspace, document, dispatch.id
    )
    return Preview(dispatch.id, dispatch.feed, dispatch.order, document, inputs)


def zipped(files: dict[str, str]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return buffer.getvalue()


def send(workspace: Workspace, actor: Actor, previewed: Preview, *, again: str | None = None) -> None:
    """Puts exactly what was previewed in the outbox. `again` is an earlier dispatch that this one settles."""
    actor.require(Role.STEWARD, "dispatch a schema", previewed.feed)
    if current_target(workspace) is None:
        raise InvalidRequestError("GitHub is not set up. Set github.repo and FEEDGATE_GITHUB__TOKEN first.")
    payload.store_inputs(workspace, previewed.id, previewed.inputs)
    message = message_for(previewed.id, previewed.feed, workspace.now(), previewed.order.but(by=actor.name))
    if Outbox(workspace.store).post(message):
        _record(
            workspace,
            actor,
            "Sent a dispatch again" if again else "Dispatched by hand",
            previewed.id,
            previewed.feed,
        )
    if again and find_dispatch(workspace, actor, again).envelope.state == "stuck":
        cancel(workspace, actor, again)


def try_now(workspace: Workspace, actor: Actor, dispatch_id: str) -> None:
    """Makes a waiting dispatch due. One that has gone out meanwhile is left alone."""

    def make_due(envelope: Envelope) -> Envelope:
        return envelope.but(due_at=None) if envelope.state == "waiting" else envelope

    _change(workspace, actor, dispatch_id, "Asked for another try of a dispatch", make_due)


def cancel(workspace: Workspace, actor: Actor, dispatch_id: str) -> None:
    """Gives up a dispatch that waits, or puts away one whose run failed."""

    def close(envelope: Envelope) -> Envelope:
        if envelope.state == "following":
            raise InvalidRequestError("This dispatch has gone out. To stop its run, cancel that on GitHub.")
        if envelope.state == "stuck":
            return noting(envelope.but(state="sent"), note=f"Dealt with by {actor.name}.")
        if envelope.state == "waiting":
            return noting(
                envelope.but(state="cancelled", due_at=None, error=""), note=f"Cancelled by {actor.name}."
            )
        return envelope

    _change(workspace, actor, dispatch_id, "Closed a dispatch", close)


def _change(
    workspace: Workspace, actor: Actor, dispatch_id: str, action: str, change: Callable[[Envelope], Envelope]
) -> None:
    dispatch = find_dispatch(workspace, actor, dispatch_id)
    actor.require(Role.STEWARD, "change a dispatch", dispatch.feed)
    if Outbox(workspace.store).change(CHANNEL, dispatch_id, change) != dispatch.envelope:
        _record(workspace, actor, action, dispatch_id, dispatch.feed)


def _record(workspace: Workspace, actor: Actor, action: str, dispatch_id: str, feed: str) -> None:
    record_deed(
        workspace.store, Deed(by=workspace.author(actor), action=action, subject=dispatch_id, feed=feed)
    )
