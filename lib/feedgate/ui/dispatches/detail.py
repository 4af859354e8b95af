"""One dispatch: how it went, and what it carried."""

import streamlit as st

from feedgate.actions.dispatch import by_hand, queries
from feedgate.actions.dispatch.sender import current_target
from feedgate.core.words import counted
from feedgate.ui import feedback, parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches import words
from feedgate.ui.dispatches.contents import show_contents
from feedgate.ui.dispatches.controls import show_controls
from feedgate.ui.dispatches.listing import redraw_on_change, show_not_set_up
from feedgate.ui.dispatches.trail import steps_of
from feedgate.ui.steps import show_steps
from feedgate.ui.text import plain


def show_dispatch(desk: Desk, dispatch_id: str) -> None:
    parts.back_button("All dispatches")
    dispatch = queries.find_dispatch(*desk, dispatch_id)
    envelope = dispatch.envelope
    with parts.title_row(f"Dispatch for {dispatch.feed}"):
        show_controls(desk, [dispatch])
    tries = envelope.tries and counted(envelope.tries, "try", "tries")
    with parts.facts_row([dispatch.state], words.reason(dispatch), tries):
        url.link("feeds", plain(dispatch.feed), ":material/handshake:", feed=dispatch.feed)
        if dispatch.order.delivery_id:
            url.link(
                "files", "Its file", ":material/description:", file=dispatch.order.delivery_id, tab="History"
            )
    if dispatch.state == "not_sent" and not current_target(desk.workspace):
        show_not_set_up()
    elif remark := words.remark(dispatch):
        blame = "This is a fault in the GitHub settings, not in the partner's file. " * (
            dispatch.state == "refused"
        )
        (st.info if envelope.is_closed else st.warning)(plain(blame + remark))
    trail, contents = st.columns([1, 2], gap="medium")
    with trail:
        show_steps(desk, steps_of(desk, dispatch))
        st.caption(f"Its id: {plain(dispatch.id)}")
    with contents, feedback.explained():
        show_contents(desk, by_hand.preview_of(*desk, dispatch))
    if not envelope.is_closed:
        redraw_on_change([dispatch], lambda desk: [queries.find_dispatch(*desk, dispatch_id)])
