"""The files of a prefix, with search and filters."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import get_args

import streamlit as st

from feedgate.actions import files
from feedgate.actions.files import FileFilter
from feedgate.actions.reprocess import Target, why_closed
from feedgate.core.words import counted
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.records import Cause, Outcome, Standing
from feedgate.store.layout import PLACES, Place
from feedgate.ui import parts, remedies, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.files.table import show_file_table
from feedgate.ui.files.upload import show_where_to_drop, upload_dialog

_MOST_ROWS = 1000
_STATUSES = [
    status
    for status in ("waiting", *get_args(Outcome), *get_args(Standing), "not_taken", "unrecorded")
    if status != "reassigned"
]


def show_files(desk: Desk) -> None:
    top = st.container(horizontal=True, vertical_alignment="center")
    place: Place | None = next((p for p in PLACES if p == st.query_params.get("place")), None)
    wanted = _ask_filters(desk, place)
    counts = files.count_files(*desk, wanted)
    labels = {"all": f"All {sum(counts.values()):,}"} | {p: f"{p.capitalize()} {counts[p]:,}" for p in PLACES}
    with top:
        st.segmented_control(
            "Prefix",
            list(labels),
            format_func=labels.__getitem__,
            required=True,
            size="large",
            label_visibility="collapsed",
            **url.bound("place", labels, "all"),
        )
        st.space("stretch")
    wanted = replace(wanted, place=place)
    rows = files.list_files(*desk, wanted, _MOST_ROWS)
    total = counts[place] if place else sum(counts.values())
    why, zone = ("Detail", partial(_detail, desk)), desk.workspace.settings.timezone
    chosen = show_file_table(rows, why, zone, _open, choosable=True) if rows else []
    if not rows:
        _show_empty(desk, wanted)
    if total > len(rows):
        st.caption(
            f"The newest {len(rows):,} of {counted(total, 'file')}. Search or filter to reach the others."
        )
    with top:
        if chosen:
            targets = [Target.of_row(row) for row in chosen if _can_reprocess(row)]
            remedies.reprocess_button(desk, targets, "chosen", f"Reprocess {len(targets):,} selected")
        elif place == "failed":
            every = rows if total == len(rows) else files.list_files(*desk, wanted)
            targets = [
                Target.of_row(row) for row in every if _can_reprocess(row) and row.status != "dismissed"
            ]
            remedies.reprocess_button(desk, targets, "listed", f"Reprocess all {len(targets):,}")
        st.button(
            "Upload",
            icon=":material/upload:",
            type="primary",
            on_click=upload_dialog,
            disabled=desk.is_read_only,
        )


def _can_reprocess(row: FileRow) -> bool:
    """A passed file is read again from its own page, which shows the effect first."""
    return row.place != "incoming" and not (
        row.gone or why_closed(row.status) or row.status in ("passed", "not_taken")
    )


def _ask_filters(desk: Desk, place: Place | None) -> FileFilter:
    names, folders = files.feeds_with_files(*desk), files.folders_in(*desk, place)
    with st.container(horizontal=True, gap="xsmall"):
        search = parts.search_box("Search names")
        feed = parts.filter_box("Feed", "feed", names)
        folder = parts.filter_box("Folder", "folder", folders)
        status = parts.filter_box("Status", "status", _STATUSES, lambda status: states.LOOKS[status].label)
        day = _ask_day()
    return FileFilter(
        None, folder or "", search, [feed] if feed else (), [status] if status else (), day, day
    )


def _ask_day() -> date | None:
    st.session_state["day"] = None
    with suppress(ValueError):
        st.session_state["day"] = date.fromisoformat(st.query_params.get("day", ""))
    return st.date_input(
        "Data date",
        None,
        min_value=date(1900, 1, 1),
        key="day",
        on_change=lambda: url.go(day=str(st.session_state["day"] or "")),
        format="YYYY-MM-DD",
        label_visibility="collapsed",
        width=150,
    )


def _open(file_id: str) -> None:
    url.go(file=file_id, run=None)


def _detail(desk: Desk, row: FileRow) -> str:
    if row.cause:
        return states.cause_title(Cause(code=row.cause, columns=row.columns_of_cause))
    why = files.why_still_waiting(desk.workspace, row) if row.place == "incoming" else row.message
    return why or ("" if row.row_count is None else counted(row.row_count, "row"))


def _show_empty(desk: Desk, wanted: FileFilter) -> None:
    if wanted != FileFilter(wanted.place):
        row = parts.empty_state(
            "search_off", "No file matches", "Try fewer words or filters, or look under All."
        )
        row.button("Clear the filters", on_click=url.go_afresh)
    elif wanted.place == "failed":
        parts.empty_state("check_circle", "No file has failed", "A file that does will wait here for you.")
    else:
        show_where_to_drop(desk, "No file is waiting" if wanted.place == "incoming" else "No files yet")
