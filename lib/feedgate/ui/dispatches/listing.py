"""Every dispatch, and how GitHub is set up."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

import streamlit as st

from feedgate.actions.dispatch import queries
from feedgate.actions.dispatch.channel import send_in_background
from feedgate.actions.dispatch.records import Dispatch, State
from feedgate.actions.dispatch.sender import current_target
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.table import show_dispatch_table
from feedgate.ui.live import redraw_when_changed
from feedgate.ui.text import plain

_AT_FIRST = 200
_LOOK_EVERY = 4
_SHOWN = "dispatches shown"


def show_dispatches(desk: Desk) -> None:
    st.caption(
        "A dispatch asks GitHub for a pull request that brings a feed's columns into your data models."
    )
    if not (target := current_target(desk.workspace)):
        show_not_set_up()
    bar, most = st.container(horizontal=True, gap="xsmall"), st.session_state.get(_SHOWN, _AT_FIRST)
    feeds = list(desk.workspace.seen_by(desk.actor).states())
    with bar:
        feed = parts.filter_box("Feed", "feed", feeds, width=200)
    found = queries.list_dispatches(*desk, feed, most)
    counts = Counter(dispatch.state for dispatch in found)
    labels: dict[str, str] = {
        state: f"{states.LOOKS[state].label} ({counts[state]:,})"
        for state in get_args(State)
        if counts[state]
    }
    with bar:
        state = parts.filter_box("State", "state", list(labels), labels.__getitem__, 160)
        st.space("stretch")
        if desk.workspace.settings.github.repo:
            st.button("Check settings", on_click=_check, disabled=desk.is_read_only)
        label = "Dispatch by hand" if target else "Preview a dispatch"
        st.button(
            label,
            type="primary",
            icon=":material/send:",
            on_click=partial(url.go, view="send", state=None),
            disabled=not feeds,
        )
    if found:
        shown = [dispatch for dispatch in found if state in (None, dispatch.state)]
        show_dispatch_table(desk, shown, lambda id_: url.go(dispatch=id_))
    else:
        advice = "One is made when a feed is new, and when its columns change."
        parts.empty_state("send", "No dispatches yet", advice)
    if target:
        st.caption(plain(f"Dispatches start {target}."))
    if sum(dispatch.envelope.is_closed for dispatch in found) >= most:
        st.button("Show older ones", on_click=st.session_state.update, args=({_SHOWN: most * 4},))
    redraw_on_change(found, lambda desk: queries.list_dispatches(*desk, feed, most))


def show_not_set_up() -> None:
    st.info(
        "**GitHub is not set up**, so nothing is sent. To get a pull request for each schema change, an admin sets "
        "`github.repo` and `FEEDGATE_GITHUB__TOKEN`, or the Airflow variables `GITHUB_REPO` and `GITHUB_TOKEN`.",
        icon=":material/link_off:",
    )


def redraw_on_change(drawn: Sequence[Dispatch], look: Callable[[Desk], Sequence[Dispatch]]) -> None:
    """While someone watches, a run is followed sooner than the periodic work would."""

    def ask(desk: Desk) -> list[object]:
        found = look(desk)
        if any(d.envelope.state == "following" and d.envelope.is_due(desk.workspace.now()) for d in found):
            send_in_background(desk.workspace)
        return _gist(found)

    redraw_when_changed(_gist(drawn), ask, _LOOK_EVERY)


def _gist(dispatches: Sequence[Dispatch]) -> list[object]:
    return [(d.id, d.state, d.progress, d.next_try, d.envelope.error) for d in dispatches]


@feedback.dialog("GitHub settings")
def _check(desk: Desk) -> None:
    from feedgate.actions.dispatch.checking import check_service

    with st.spinner("Asking GitHub"):
        finding = check_service(desk.workspace)
    {"ok": st.success, "failed": st.error}.get(finding.state, st.warning)(plain(finding.message))
