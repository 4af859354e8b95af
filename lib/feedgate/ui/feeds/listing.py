"""Every feed, with its health."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import streamlit as st

from feedgate.actions import contracts, feeds
from feedgate.core.words import counted, listed
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.tables import on_request, show_records, text_column, time_column
from feedgate.ui.text import plain

KINDS: dict[Literal["increments", "snapshots"], str] = {
    "increments": "Increments: each file has only new rows",
    "snapshots": "Snapshots: each file has the whole table",
}


def show_feeds(desk: Desk) -> None:
    top = st.container(horizontal=True, vertical_alignment="center")
    with top:
        search = parts.search_box("Search feeds and owners", 320)
        st.space("stretch")
    every = feeds.summaries(*desk)
    found = [s for s in every if search.casefold() in f"{s.contract.feed} {s.contract.owner}".casefold()]
    chosen = _show_table(desk, found) if found else []
    if not every:
        advice = "A feed appears with its first file, or you can take on a partner from a sample."
        parts.empty_state("handshake", "No feeds yet", advice)
    elif not found:
        parts.empty_state("search_off", "No feed matches", "Search for part of its name, or for its owner.")
    drafts = [s.contract.feed for s in found if s.contract.status == "draft" and s.contract.columns]
    with top:
        if names := [name for name in drafts if name in chosen or not chosen]:
            label = f"Confirm {counted(len(names), 'draft')}"
            st.button(
                label,
                icon=":material/verified:",
                on_click=confirm_dialog,
                args=(names,),
                disabled=desk.is_read_only,
            )
        new = partial(url.go, new="1")
        st.button(
            "Take on a partner",
            icon=":material/add:",
            type="primary",
            on_click=new,
            disabled=desk.is_read_only,
        )


def _show_table(desk: Desk, found: Sequence[feeds.FeedSummary]) -> list[str]:
    misnamed = feeds.lookalikes(*desk)
    names = [summary.contract.feed for summary in found]
    columns = {
        "Health": [states.state_cell(summary.health) for summary in found],
        "Feed": names,
        "Failed": [summary.failed or None for summary in found],
        "Last file": [summary.last_arrival and desk.local(summary.last_arrival) for summary in found],
        "Owner": [summary.contract.owner for summary in found],
        "Contract": [
            f"Version {c.version}, {c.status}" if c.version else "None yet"
            for c in (s.contract for s in found)
        ],
        "About": [
            f"Likely a misnamed {misnamed[name]}" if name in misnamed else summary.contract.description
            for name, summary in zip(names, found, strict=True)
        ],
    }
    config = {
        "Health": states.state_column("Health", pinned=True),
        "Feed": text_column(115),
        "Failed": on_request(st.column_config.NumberColumn(width=50)),
        "Last file": time_column("Last file", desk.workspace.settings.timezone),
        "Owner": text_column(92),
        "Contract": on_request(text_column(125)),
        "About": text_column(122),
    }
    return show_records("feeds", names, columns, "Every feed", _open, config, most_rows=20, choosable=True)


def _open(feed: str) -> None:
    url.go(feed=feed, search=None)


@feedback.dialog("Confirm contracts")
def confirm_dialog(desk: Desk, names: Sequence[str]) -> None:
    st.markdown("Does each file add rows to the earlier ones, or hold the whole table?")
    answers = {}
    for_all = (
        st.selectbox("For all of them", KINDS, None, format_func=KINDS.__getitem__)
        if len(names) > 1
        else None
    )
    with st.container(height=360 if len(names) > 4 else "content", border=False):
        for name in names:
            columns = [column.name for column in desk.workspace.ledger.known_state(name).contract.columns]
            answers[name] = st.radio(
                f"**{plain(name)}** &ensp;:gray[{plain(listed(columns, 6))}]",
                KINDS,
                list(KINDS).index(for_all) if for_all else None,
                format_func=KINDS.__getitem__,
                key=f"kind {name} {for_all}",
                horizontal=True,
            )
    answered = {name: answer for name, answer in answers.items() if answer}
    if st.button(
        f"Confirm {counted(len(answered), 'contract')}" if answered else "Confirm",
        type="primary",
        disabled=not answered,
    ):
        for name, answer in answered.items():
            contracts.confirm_contract(*desk, name, answer)
        feedback.close_dialog(f"Confirmed {listed(list(answered))}.")
