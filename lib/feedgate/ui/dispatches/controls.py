"""The buttons of a dispatch."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from feedgate.actions.dispatch import by_hand
from feedgate.actions.dispatch.channel import send_in_background
from feedgate.actions.dispatch.records import Dispatch
from feedgate.actions.dispatch.sender import current_target
from feedgate.core.actor import Role
from feedgate.core.words import counted
from feedgate.ui import feedback, url
from feedgate.ui.card import lead_button
from feedgate.ui.desk import Desk


@feedback.callback
def _try_now(desk: Desk, ids: Sequence[str]) -> None:
    for dispatch_id in ids:
        by_hand.try_now(*desk, dispatch_id)
    send_in_background(desk.workspace)
    feedback.announce(f"{counted(len(ids), 'dispatch', 'dispatches')} will be tried again.")


@feedback.callback
def _close(desk: Desk, ids: Sequence[str]) -> None:
    for dispatch_id in ids:
        by_hand.cancel(*desk, dispatch_id)


def show_controls(desk: Desk, group: Sequence[Dispatch], *, may_cancel: bool = True) -> None:
    """For one dispatch, or several in the same state."""
    first, ids = group[0], [dispatch.id for dispatch in group]
    state, is_allowed = first.envelope.state, all(desk.actor.can(Role.STEWARD, d.feed) for d in group)
    button = partial(st.button, disabled=not is_allowed)
    if state == "waiting":
        lead_button(
            "Try again now", key=f"try {first.id}", on_click=_try_now, args=(ids,), disabled=not is_allowed
        )
        if may_cancel:
            button("Cancel", key=f"cancel {first.id}", on_click=_close, args=(ids,))
    elif state != "following" and len(group) == 1 and current_target(desk.workspace):
        is_urgent = state == "stuck" or first.state == "not_sent"
        if button("Send again", key=f"again {first.id}", type="primary" if is_urgent else "secondary"):
            url.open_page("dispatches", view="send", feed=first.feed, again=first.id, **_file_of(desk, first))
    if state == "stuck":
        button("Mark as seen", key=f"seen {first.id}", on_click=_close, args=(ids,))


def _file_of(desk: Desk, dispatch: Dispatch) -> dict[str, str]:
    delivery = desk.workspace.ledger.known_state(dispatch.feed).deliveries.get(
        dispatch.order.delivery_id or ""
    )
    return {"file": delivery.id} if delivery and delivery.is_live else {}
