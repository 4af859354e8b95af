"""A feed's versions: what changed, which file brought it, who accepted it and why."""

from functools import partial

import streamlit as st

from feedgate.actions import contracts, effects
from feedgate.contracts.history import describe_edit
from feedgate.ledger.records import Version
from feedgate.ledger.state import FeedState
from feedgate.store.layout import path_of
from feedgate.ui import feedback, parts, url
from feedgate.ui.decision_dialogs import ask_reason
from feedgate.ui.desk import Desk
from feedgate.ui.effect import show_edits, show_effect
from feedgate.ui.following import release
from feedgate.ui.schemas import approvals
from feedgate.ui.text import plain

_VERSIONS_A_PAGE = 10


def show_timeline(desk: Desk, feed: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    if not state.versions:
        st.info("This feed has no contract yet. Its first good file will draft one.")
        return
    if state.proposal:
        approvals.show_card(desk, state)
    with parts.paged(state.versions[::-1], _VERSIONS_A_PAGE, f"versions {feed}") as shown:
        for version in shown:
            _show_version(desk, state, version)


def _show_version(desk: Desk, state: FeedState, version: Version) -> None:
    number, by = version.contract.version, version.by
    is_current = number == state.contract.version
    who, what, buttons = st.container(border=True).columns([3, 5, 3])
    by_whom = "Automatic" if version.automatic else f"By {by.actor}"
    if version.proposed_by:
        by_whom = f"By {version.proposed_by}, approved by {by.actor}"
    who.markdown(
        f"**Version {number}**{' &nbsp;:blue-badge[Current]' * is_current}  \n"
        f":gray[{desk.when(by.at)}]  \n:gray[{plain(': '.join(filter(None, (by_whom, version.reason))))}]"
    )
    with what:
        show_edits(
            describe_edit(state.version(number - 1).contract if number > 1 else None, version.contract)
        )
        if brought := state.deliveries.get(version.delivery_id or ""):
            url.link("files", plain(path_of(brought.key)), ":material/description:", file=brought.id)
    with buttons, st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
        if number > 1 and version.contract.columns != state.version(number - 1).contract.columns:
            compare = partial(
                url.go, feed=state.feed, view="compare", before=f"v{number - 1}", after=f"v{number}", run=None
            )
            st.button("Compare", key=f"compare {number}", on_click=compare)
        if contracts.rolled_back(state, number) != state.contract:
            arguments = (state, number)
            st.button(
                "Roll back",
                key=f"back {number}",
                on_click=_roll_back,
                args=arguments,
                disabled=desk.is_read_only,
            )


@feedback.dialog("Roll back")
def _roll_back(desk: Desk, state: FeedState, number: int) -> None:
    proposed = contracts.rolled_back(state, number)
    st.markdown(f"Version {proposed.version + 1} will have the columns and read options of version {number}:")
    show_edits(describe_edit(state.contract, proposed))
    show_effect(effects.effect_of_contract(*desk, proposed))
    st.caption(
        "Files that have passed keep their rows. To judge them by this version, read them again from the feed's page."
    )
    if (
        reason := ask_reason("Why?", f"Roll back to version {number}", "The columns were paired wrongly")
    ) is not None:
        saved = contracts.save_contract(
            *desk, proposed, ": ".join(filter(None, (f"Rolled back to version {number}", reason)))
        )
        release(desk, saved.to_reprocess)
        feedback.close_dialog(saved.summary)
