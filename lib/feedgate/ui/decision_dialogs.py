"""The dialogs in which a steward decides about failed files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import streamlit as st

from feedgate.actions import comparing, contracts, decisions, feeds, partners
from feedgate.core.words import counted, readable_size
from feedgate.ledger.records import Delivery
from feedgate.store.layout import path_of
from feedgate.ui.desk import Desk
from feedgate.ui.feedback import close_dialog, dialog, explained
from feedgate.ui.following import release
from feedgate.ui.session import remembered
from feedgate.ui.tables import show_table
from feedgate.ui.text import plain


def ask_reason(label: str, action: str, placeholder: str) -> str | None:
    """A form with one line. Gives the text once it is sent."""
    with st.form(f"reason {action}", border=False):
        reason = st.text_input(label, placeholder=placeholder)
        return reason if st.form_submit_button(action, type="primary") else None


@dialog("Write to the partner")
def reject(desk: Desk, feed: str, ids: Sequence[str]) -> None:
    note = partners.rejection_note(*desk, feed, ids)
    st.markdown("Feedgate does not send this note. Send it from your own e-mail first, and then reject.")
    to = f"To {plain(note.to)}." if note.to else "This feed has no contact yet. Add one on the Feeds page."
    st.caption(f"{to} Sensitive values are masked.")
    edit, copy = st.tabs(["Edit", "Copy"])
    body = edit.text_area("Note", note.body, height=320, label_visibility="collapsed")
    copy.code(body, language=None, wrap_lines=True, height=320)
    with st.container(horizontal=True):
        if link := partners.mail_link(replace(note, body=body)):
            st.link_button("Open in e-mail", link, icon=":material/mail:")
        if st.button("Reject and wait on partner", type="primary"):
            decisions.reject(*desk, feed, ids, body)
            close_dialog(f"{counted(len(ids), 'file')} now waiting on the partner.")


@dialog("Dismiss", "small")
def dismiss(desk: Desk, feed: str, ids: Sequence[str]) -> None:
    st.markdown(
        f"{counted(len(ids), 'file')} will stay in `failed/` and leave the Overview. This can be undone."
    )
    if (reason := ask_reason("Why?", "Dismiss", "A test file, not needed")) is not None:
        decisions.dismiss(*desk, feed, ids, reason)
        close_dialog(f"Dismissed {counted(len(ids), 'file')}.")


@dialog("Add a comment", "small")
def comment(desk: Desk, feed: str, ids: Sequence[str]) -> None:
    if (text := ask_reason("Comment", "Add comment", "They will send it again on Monday")) is not None:
        decisions.comment(*desk, feed, ids, text)
        close_dialog("Comment added.")


@dialog("Let through", "small")
def waive(desk: Desk, feed: str, ids: Sequence[str], code: str) -> None:
    st.markdown(
        f"{counted(len(ids), 'file')} will pass in spite of this problem. Later files are checked as before."
    )
    if (reason := ask_reason("Why?", "Let through", "The shops were closed that day")) is not None:
        release(desk, decisions.waive(*desk, feed, ids, code, reason))
        close_dialog()


@dialog("Replace or add?")
def answer_resend(desk: Desk, feed: str, ids: Sequence[str]) -> None:
    state = desk.workspace.ledger.known_state(feed)
    names = {delivery_id: path_of(state.delivery(delivery_id).key) for delivery_id in ids}
    later = state.delivery(
        st.selectbox("File", ids, format_func=names.__getitem__) if len(ids) > 1 else ids[0]
    )
    rivals = comparing.rivals_of(state, later)
    if rivals:
        _show_difference(desk, feed, rivals[-1], later)
    rows = sum(rival.passed_rows for rival in rivals)
    answers: dict[Literal["replace", "add"], str] = {
        "replace": f"Takes out the {counted(rows, 'row')} of {counted(len(rivals), 'earlier file')}.",
        "add": f"Keeps both, making {counted(rows + later.row_count, 'row')} for this date.",
    }
    for_all = len(ids) > 1 and st.checkbox(f"The same answer for all {len(ids):,} files")
    remember = st.checkbox("Remember the answer for this feed")
    for (answer, effect), column in zip(answers.items(), st.columns(2), strict=True):
        if column.button(
            answer.capitalize(), type="primary" if answer == "replace" else "secondary", width="stretch"
        ):
            chosen = ids if for_all else [later.id]
            release(desk, decisions.answer_resend(*desk, feed, chosen, answer, remember=remember))
            close_dialog()
        column.caption(effect)


@dialog("Move to another feed", "small")
def reassign(desk: Desk, feed: str, ids: Sequence[str], likely: str | None = None) -> None:
    others = [
        s.contract.feed for s in feeds.summaries(*desk) if s.contract.columns and s.contract.feed != feed
    ]
    st.markdown(
        f"{counted(len(ids), 'file')} will leave {plain(feed)}, rows and all, and be judged in the right feed."
    )
    right = st.selectbox("The right feed", others, index=others.index(likely) if likely in others else None)
    retire = likely is not None and st.checkbox(f"Retire {plain(feed)}", value=True)
    if st.button("Move", type="primary", disabled=right is None) and right:
        targets = decisions.reassign(*desk, feed, ids, right)
        if retire:
            contracts.set_retired(*desk, feed, True, f"Its files were misnamed, and belong to {right}")
        release(desk, targets)
        close_dialog()


def _show_difference(desk: Desk, feed: str, earlier: Delivery, later: Delivery) -> None:
    def facts(delivery: Delivery) -> list[str]:
        arrived = desk.when(delivery.arrival.arrived_at)
        return [path_of(delivery.key), arrived, f"{delivery.row_count:,}", readable_size(delivery.size)]

    columns = {" ": ["File", "Arrived", "Rows", "Size"], "Passed": facts(earlier), "Sent again": facts(later)}
    show_table(columns, "The file that passed, beside the one sent again")
    compare = partial(comparing.row_difference, *desk, feed, earlier, later)
    with explained():
        if difference := remembered("difference", (earlier.id, later.id), compare, "Comparing the rows"):
            with st.container(horizontal=True):
                st.metric("Rows in both", f"{difference.same:,}")
                st.metric("Only in the passed file", f"{difference.only_earlier:,}")
                st.metric("Only in the new file", f"{difference.only_later:,}")
        else:
            st.caption(f"Rows are compared only for files up to {readable_size(comparing.LARGEST_COMPARED)}.")
