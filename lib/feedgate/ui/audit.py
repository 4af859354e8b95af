"""The audit trail, with its filters."""

from datetime import timedelta
from functools import partial

import streamlit as st

from feedgate.actions import audit
from feedgate.core.words import counted
from feedgate.ledger.journal import Deed
from feedgate.ui import parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table, text_column, time_column

_RANGES = {
    "1": "Last 24 hours",
    "7": "Last 7 days",
    "31": "Last 31 days",
    "366": "Last year",
    "36600": "All time",
}
_MOST_ROWS = 2000
_WIDTHS = {"Who": 95, "What": 130, "About": 135, "Why, and what changed": 192}


def show_trail(desk: Desk) -> None:
    bar, now = st.container(horizontal=True, gap="xsmall", wrap=False), desk.workspace.now()
    with bar:
        days = st.selectbox(
            "When",
            _RANGES,
            format_func=_RANGES.__getitem__,
            label_visibility="collapsed",
            width=130,
            **url.bound("days", _RANGES, "31"),
        )
        every = audit.trail(*desk, now - timedelta(days=int(days)), now + timedelta(minutes=5))
        deeds = _filtered(every)
        export = partial(audit.as_csv, deeds)
        st.download_button(
            "Download",
            export,
            "audit.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
            disabled=not deeds,
        )
    if not deeds:
        if every:
            parts.empty_state("search_off", "Nothing matches", "Clear a filter, or look further back.")
        else:
            advice = "Decisions, uploads, downloads and runs will appear here."
            parts.empty_state("fact_check", "No one has done anything in this time", advice)
        return
    shown = deeds[:_MOST_ROWS]
    columns: dict[str, list[object]] = {
        "When": [desk.local(deed.by.at) for deed in shown],
        "Who": [deed.by.actor for deed in shown],
        "What": [deed.action for deed in shown],
        "About": [_joined(" · ", deed.feed, deed.subject) for deed in shown],
        "Why, and what changed": [
            _joined(" · ", deed.reason, _joined(" → ", deed.before, deed.after)) for deed in shown
        ],
    }
    config = {
        "When": {**time_column("When", desk.workspace.settings.timezone), "pinned": True},
        **{name: text_column(width) for name, width in _WIDTHS.items()},
    }
    show_table(columns, "What people did, newest first", config, most_rows=19)
    more = f" The table has the newest {_MOST_ROWS:,}; the download has them all." * (len(deeds) > _MOST_ROWS)
    st.caption(f"{counted(len(deeds), 'entry', 'entries')}.{more} Double-click a cell to read all of it.")


def _joined(joint: str, *texts: str | None) -> str:
    return joint.join(dict.fromkeys(filter(None, texts)))


def _filtered(deeds: list[Deed]) -> list[Deed]:
    rows = [(deed, audit.cells_of(deed)) for deed in deeds]
    chosen = [
        parts.filter_box(label, name, sorted({cells[position] for _, cells in rows} - {""}))
        for position, (label, name) in enumerate((("Person", "who"), ("Action", "what"), ("Feed", "feed")))
    ]
    search = parts.search_box("Search")
    return [
        deed
        for deed, cells in rows
        if all(choice in (None, cell) for choice, cell in zip(chosen, cells, strict=False))
        and search.casefold() in " ".join(cells).casefold()
    ]
