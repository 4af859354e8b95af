"""The inputs of a dispatch. They are stored beside the outbox, whose envelopes pages read by the hundred."""

import json
from typing import Any

from feedgate.actions.dispatch.records import Dispatch, Order
from feedgate.contracts.schema_document import schema_document
from feedgate.intake.schemas import published_key
from feedgate.intake.workspace import Workspace
from feedgate.ledger.state import FeedState
from feedgate.mapping.dispatch_input import dispatch_inputs
from feedgate.reading.profile import Profile
from feedgate.store import layout


def document_of(workspace: Workspace, state: FeedState, order: Order) -> dict[str, Any]:
    """That version, with the figures of its file, or else of the newest."""
    delivery = state.deliveries.get(order.delivery_id or "") or state.latest()
    return schema_document(
        state.version(order.version).contract,
        (delivery and workspace.ledger.profile(state, delivery)) or Profile(),
        delivery_id=delivery.id if delivery else "",
        # A required input may not be empty, and a contract can come before any file.
        file_path=delivery.key if delivery else published_key(workspace.store, state.feed),
        clean_location=workspace.store.url(layout.clean_folder(state.feed)),
    )


def inputs_of(workspace: Workspace, document: dict[str, Any], dispatch_id: str) -> dict[str, str]:
    location = workspace.store.url(published_key(workspace.store, document["feed"]))
    return dispatch_inputs(document, dispatch_id, location=location)


def inputs_to_send(workspace: Workspace, dispatch: Dispatch) -> dict[str, str]:
    """What a person previewed goes as it was. The rest is made now, when its file may have moved."""
    if dispatch.order.reason == "by_hand" and (previewed := stored_inputs(workspace, dispatch.id)):
        return previewed
    document = document_of(workspace, workspace.ledger.state(dispatch.feed), dispatch.order)
    store_inputs(workspace, dispatch.id, inputs := inputs_of(workspace, document, dispatch.id))
    return inputs


def store_inputs(workspace: Workspace, dispatch_id: str, inputs: dict[str, str]) -> None:
    workspace.store.write(layout.dispatch_inputs_key(dispatch_id), json.dumps(inputs).encode())


def stored_inputs(workspace: Workspace, dispatch_id: str) -> dict[str, str] | None:
    blob = workspace.store.read(layout.dispatch_inputs_key(dispatch_id))
    return json.loads(blob.data) if blob else None
