"""The audit trail, with its filters."""

from datetime import timedelta
from functools import partial

import streamlit as st

from feedgate.actions import audit
from feedgate.core.words import counted
from feedgate.ledger.journal import Deed
from feedgate.ui import url
from feedgate.ui.desk import Desk
from feedgate.ui.tables import show_table, time_column

_RANGES = {
    "1": "Last 24 hours",
    "7": "Last 7 days",
    "31": "Last 31 days",
    "366": "Last year",
    "36600": "All time",
}
_MOST_ROWS = 2000


def show_trail(desk: Desk) -> None:
    bar, now = st.container(horizontal=True, vertical_alignment="center"), desk.workspace.now()
    with bar:
        days = st.selectbox(
            "When",
            _RANGES,
            format_func=_RANGES.__getitem__,
            label_visibility="collapsed",
            **url.bound("days", _RANGES, "31"),
        )
        every = audit.trail(*desk, now - timedelta(days=int(days)), now + timedelta(minutes=5))
        deeds = _filtered(every)
        export = partial(audit.as_csv, deeds)
        st.download_button(
            "Export",
            export,
            "audit.csv",
            "text/csv",
            icon=":material/download:",
            on_click="ignore",
            disabled=not deeds,
        )
    if not deeds:
        nothing = (
            "No one has done anything in this time. Decisions, uploads, downloads and runs will appear here."
        )
        st.info("Nothing matches. Clear a filter, or look further back." if every else nothing)
        return
    shown = deeds[:_MOST_ROWS]
    cells = zip(*map(audit.cells_of, shown), strict=True)
    columns = {
        "When": [desk.local(deed.by.at) for deed in shown],
        **dict(zip(audit.HEADINGS[1:], cells, strict=True)),
    }
    config = {"When": time_column("When", desk.workspace.settings.timezone)}
    show_table(columns, "What people did, newest first", config, most_rows=19)
    more = f" The table has the newest {_MOST_ROWS:,}; the export has them all." * (len(deeds) > _MOST_ROWS)
    st.caption(f"{counted(len(deeds), 'entry', 'entries')}.{more} Double-click a cell to read all of it.")


def _filtered(deeds: list[Deed]) -> list[Deed]:
    rows = [(deed, audit.cells_of(deed)) for deed in deeds]
    chosen = []
    for position, (name, anything) in enumerate(
        (("who", "Anyone"), ("what", "Any action"), ("feed", "Any feed"))
    ):
        options = sorted({cells[position] for _, cells in rows} - {""})
        binding = url.bound(name, options, None)
        chosen.append(
            st.selectbox(
                name.capitalize(),
                options,
                None,
                placeholder=anything,
                label_visibility="collapsed",
                **binding,
            )
        )
    binding = url.bound("search", None, "")
    search = st.text_input(
        "Search",
        placeholder="Search",
        icon=":material/search:",
        label_visibility="collapsed",
        live=True,
        **binding,
    )
    return [
        deed
        for deed, cells in rows
        if all(choice in (None, cell) for choice, cell in zip(chosen, cells, strict=False))
        and (search or "").casefold() in " ".join(cells).casefold()
    ]
