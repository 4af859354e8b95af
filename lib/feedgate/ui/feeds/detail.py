"""One feed's contract, to read and to edit."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from feedgate.actions import contracts, effects, feeds
from feedgate.contracts.history import describe_edit, merge
from feedgate.contracts.model import Contract
from feedgate.core.words import counted, listed
from feedgate.ledger.state import FeedState
from feedgate.ui import decision_dialogs, feedback, parts, remedies, url
from feedgate.ui.desk import Desk
from feedgate.ui.effect import show_edits, show_effect
from feedgate.ui.feeds import editor, exchange
from feedgate.ui.feeds.alerts import edit_alerts
from feedgate.ui.feeds.deadline import edit_deadline
from feedgate.ui.feeds.listing import confirm_dialog
from feedgate.ui.feeds.partner import edit_partner
from feedgate.ui.files.passed_dialogs import read_again
from feedgate.ui.following import release
from feedgate.ui.loads.feed_table import edit_table
from feedgate.ui.rules.section import edit_rules
from feedgate.ui.text import plain

SECTIONS: dict[str, Callable[[Desk, Contract, str], Contract]] = {
    "Columns": editor.edit_columns,
    "Rules": edit_rules,
    "Partner": edit_partner,
    "Deadline": edit_deadline,
    "Alerts": edit_alerts,
    "Reading": editor.edit_reading,
    "Policy": editor.edit_policy,
    "Table": edit_table,
    "Export": exchange.show_exchange,
}


def show_feed(desk: Desk, feed: str) -> None:
    parts.back_button("All feeds")
    state, desk = contracts.feed_state(*desk, feed), desk.for_feed(feed)
    _show_heading(desk, state)
    # The forms stay on the version that they were opened with, whatever others save meanwhile.
    base, key = st.session_state.get("editing", (None, ""))
    if base is None or base.feed != feed:
        base, key = _start_editing(state.contract)
    unsaved = st.container()
    edited = base
    # A tab that has been open is drawn from then on, so that its edits survive a look at another.
    opened = st.session_state.setdefault(f"{key} tabs", set())
    for name, tab in url.tabs(list(SECTIONS), "Columns").items():
        if tab.open or name in opened:
            opened.add(name)
            with tab, feedback.explained():
                edited = SECTIONS[name](desk, edited, key)
    if edited != base:
        with unsaved, st.container(border=True):
            _show_unsaved(desk, state, base, edited)
    elif base != state.contract:
        _start_editing(state.contract)
        st.rerun()


def _start_editing(contract: Contract) -> tuple[Contract, str]:
    """New keys give the forms fresh values."""
    st.session_state["edit count"] = count = st.session_state.get("edit count", 0) + 1
    st.session_state["editing"] = editing = contract, f"edit {count}"
    return editing


def _stop_editing() -> None:
    st.session_state.pop("editing", None)


def _show_heading(desk: Desk, state: FeedState) -> None:
    contract, live = state.contract, state.live()
    with parts.title_row(state.feed):
        if contract.status == "draft" and contract.columns:
            st.button(
                "Confirm contract",
                type="primary",
                on_click=confirm_dialog,
                args=([state.feed],),
                disabled=desk.is_read_only,
            )
        menu: dict[str, remedies.Remedy] = {}
        if live:
            menu["Read passed files again"] = partial(
                read_again, state.feed, [delivery.id for delivery in live]
            )
        if ids := [delivery.id for delivery in (*live, *state.held())]:
            likely = feeds.lookalikes(*desk).get(state.feed)
            menu["Move its files to another feed"] = partial(
                decision_dialogs.reassign, state.feed, ids, likely
            )
        is_retired = contract.status == "retired"
        action = "Bring back" if is_retired else "Retire"
        menu[action] = partial(feedback.dialog(action, "small")(_retire), state.feed, not is_retired)
        remedies.show_menu(desk, menu, "feed")
    looks = [contract.status, *["paused"] * contract.policy.paused, *["failing"] * bool(held := state.held())]
    facts = (
        f"version {contract.version}",
        f"{counted(len(live), 'file')} passed",
        held and f"{len(held):,} failed",
    )
    with parts.facts_row(looks, *facts):
        url.link("files", "Files", ":material/folder_open:", feed=state.feed)
        url.link("schemas", "Versions", ":material/history:", feed=state.feed, view="versions")
        url.link("dispatches", "Dispatches", ":material/send:", feed=state.feed)


def _show_unsaved(desk: Desk, state: FeedState, base: Contract, edited: Contract) -> None:
    label = f"Save as version {state.contract.version + 1}"
    if base != state.contract:
        who = listed(sorted({version.by.actor for version in state.versions[base.version :]}))
        theirs = listed(describe_edit(base, state.contract))
        st.warning(
            plain(
                f"While you were editing, {who} saved version {state.contract.version}: {theirs}. Your edits are kept."
            )
        )
        edited, label = merge(base, edited, state.contract), "Save mine on top of theirs"
    changes, outcome, buttons = st.columns(3, gap="medium")
    with changes:
        st.markdown("**Not saved yet**")
        show_edits(describe_edit(state.contract, edited))
    with outcome, feedback.explained():
        show_effect(effects.effect_of_contract(*desk, contracts.checked(edited)))
    with buttons:
        st.text_input("Why? (optional)", key="edit reason")
        with st.container(horizontal=True, gap="xsmall"):
            st.button(label, type="primary", on_click=_save, args=(edited,), disabled=desk.is_read_only)
            st.button("Discard", on_click=_stop_editing)


@feedback.callback
def _save(desk: Desk, edited: Contract) -> None:
    saved = contracts.save_contract(*desk, edited, st.session_state["edit reason"] or "Edited")
    _stop_editing()
    feedback.announce(saved.summary)
    release(desk, saved.to_reprocess)


def _retire(desk: Desk, feed: str, retired: bool) -> None:
    if retired:
        st.markdown(f"New files of {plain(feed)} will stay in `incoming/`. Its rows and history are kept.")
    else:
        st.markdown(f"Files of {plain(feed)} will be judged again, starting with any that wait.")
    action = "Retire" if retired else "Bring back"
    if (reason := decision_dialogs.ask_reason("Why? (optional)", action, "")) is not None:
        contracts.set_retired(*desk, feed, retired, reason or action)
        feedback.close_dialog(f"{feed} is {'retired' if retired else 'back'}.")
