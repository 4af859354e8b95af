"""The test button and the snooze, for one feed or for all."""

from datetime import timedelta

import streamlit as st

from feedgate.actions import alerts
from feedgate.core.actor import Role
from feedgate.core.problems import Severity
from feedgate.core.words import listed
from feedgate.monitoring.snoozes import EVERYTHING
from feedgate.ui import feedback
from feedgate.ui.desk import Desk
from feedgate.ui.text import plain

SEVERITIES: dict[Severity, str] = {
    "notice": "Everything, with the daily digest",
    "warning": "Errors and unusual files",
    "error": "Errors only",
}
_LENGTHS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "7 days": 168}

_wake = feedback.callback(lambda desk, feed: alerts.end_snooze(*desk, feed))


def show_buttons(desk: Desk, feed: str | None) -> None:
    is_barred = not desk.actor.can(Role.STEWARD, feed or EVERYTHING)
    with st.container(horizontal=True, gap="xsmall"):
        st.button("Send a test", icon=":material/send:", on_click=_test, args=(feed,), disabled=is_barred)
        st.button(
            "Snooze", icon=":material/snooze:", on_click=snooze_dialog, args=(feed,), disabled=is_barred
        )
    for name, snooze in alerts.active_snoozes(*desk).items():
        if feed is None or name in (feed, EVERYTHING):
            own = None if name == EVERYTHING else name
            said = (
                f"{f'Alerts of {own}' if own else 'All alerts'} are snoozed until {desk.when(snooze.until)}"
            )
            with st.container(horizontal=True, vertical_alignment="center"):
                st.warning(plain(f"{said} by {snooze.by.actor}. {snooze.reason}"), icon=":material/snooze:")
                may = desk.actor.can(Role.STEWARD, name)
                st.button("End now", key=f"wake {name}", on_click=_wake, args=(own,), disabled=not may)


@feedback.callback
def _test(desk: Desk, feed: str | None) -> None:
    results = alerts.send_test(*desk, feed)
    if reached := [to for to, fault in results.items() if not fault]:
        feedback.announce(f"A test went to {listed(reached)}.")
    if faults := [f"{to}: {fault}" for to, fault in results.items() if fault]:
        feedback.announce(" ".join(faults), "error")


@feedback.dialog("Snooze alerts", "small")
def snooze_dialog(desk: Desk, feed: str | None) -> None:
    st.markdown(
        f"No alert{f' of {plain(feed)}' if feed else ''} is sent meanwhile. What is still wrong is sent after."
    )
    length = st.segmented_control("For", list(_LENGTHS), default="4 hours", required=True)
    reason = st.text_input("Why? (optional)")
    if st.button("Snooze", type="primary", key="confirm snooze"):
        alerts.snooze(*desk, feed, timedelta(hours=_LENGTHS[length]), reason)
        feedback.close_dialog(f"Snoozed for {length}.")
