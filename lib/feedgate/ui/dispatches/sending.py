"""A dispatch by hand, after a look at exactly what will go."""

import streamlit as st

from feedgate.actions.dispatch import by_hand
from feedgate.actions.dispatch.by_hand import Preview
from feedgate.actions.dispatch.channel import send_in_background
from feedgate.actions.dispatch.sender import current_target
from feedgate.core.actor import Role
from feedgate.ledger.state import FeedState, oldest_first
from feedgate.store.layout import path_of
from feedgate.ui import feedback, parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.contents import show_contents
from feedgate.ui.dispatches.listing import show_not_set_up
from feedgate.ui.session import remembered
from feedgate.ui.text import plain

_PREVIEW = "dispatch preview"
_MOST_FILES = 500


@feedback.callback
def _send(desk: Desk, preview: Preview, again: str | None) -> None:
    by_hand.send(*desk, preview, again=again)
    send_in_background(desk.workspace)
    st.session_state.pop(_PREVIEW, None)
    url.go_afresh(dispatch=preview.id)


def show_sending(desk: Desk) -> None:
    target = current_target(desk.workspace)
    parts.back_button("All dispatches")
    parts.title_row("Dispatch by hand" if target else "Preview a dispatch")
    known = desk.workspace.index.states()
    feeds = [feed for feed, state in known.items() if state.contract.columns and desk.actor.covers(feed)]
    if not feeds:
        st.info("No feed has a schema yet. The first file that passes gives its feed one.")
        return
    if not target:
        show_not_set_up()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        feed = st.selectbox("Feed", feeds, **url.bound("feed", feeds, feeds[0], resets=["file", "again"]))
        preview = _preview(desk, known[feed], _choose_file(known[feed]))
        if target:
            st.button(
                "Send to GitHub",
                type="primary",
                icon=":material/send:",
                on_click=_send,
                args=(preview, st.query_params.get("again")),
                disabled=not desk.actor.can(Role.STEWARD, feed),
            )
    if target:
        st.caption(plain(f"Version {preview.order.version} of the contract goes to {target}."))
    show_contents(desk, preview)


def _choose_file(state: FeedState) -> str | None:
    newest, wanted = oldest_first(state.live())[::-1], st.query_params.get("file")
    names = {d.id: path_of(d.key) for place, d in enumerate(newest) if place < _MOST_FILES or d.id == wanted}
    if not names:
        return None
    chosen: str = st.selectbox(
        "With the figures of",
        list(names),
        format_func=names.__getitem__,
        **url.bound("file", names, newest[0].id),
    )
    return chosen


def _preview(desk: Desk, state: FeedState, delivery_id: str | None) -> Preview:
    """Kept between draws, because each new one has a correlation id of its own."""
    wanted = state.feed, state.contract.version, delivery_id
    return remembered(_PREVIEW, wanted, lambda: by_hand.preview(*desk, state.feed, delivery_id))
