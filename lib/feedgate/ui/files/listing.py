"""The files of a prefix, with search and filters."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Final, get_args

import streamlit as st

from feedgate.actions import files
from feedgate.actions.files import FileFilter
from feedgate.actions.reprocess import Target, why_closed
from feedgate.core.words import counted
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.records import Cause, Outcome, Standing
from feedgate.store.layout import PLACES, Place, path_of
from feedgate.ui import remedies, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.files.upload import upload_dialog
from feedgate.ui.tables import show_records, time_column

_MOST_ROWS = 1000
_STATUSES = ("waiting", *get_args(Outcome), *get_args(Standing), "not_taken", "unrecorded")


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
            label_visibility="collapsed",
            **url.bound("place", labels, "all"),
        )
        st.space("stretch")
    wanted = replace(wanted, place=place)
    rows = files.list_files(*desk, wanted, _MOST_ROWS)
    total = counts[place] if place else sum(counts.values())
    chosen = _show_rows(desk, rows, place) if rows else _show_empty(desk, wanted)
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
    hidden: Final = "collapsed"
    with st.container(horizontal=True):
        search = st.text_input(
            "Search",
            placeholder="Search names",
            icon=":material/search:",
            label_visibility=hidden,
            live=True,
            **url.bound("search", None, ""),
        )
        feed = st.selectbox(
            "Feed",
            names,
            None,
            placeholder="Any feed",
            label_visibility=hidden,
            **url.bound("feed", names, None),
        )
        folder = st.selectbox(
            "Folder",
            folders,
            None,
            placeholder="Any folder",
            label_visibility=hidden,
            **url.bound("folder", folders, None),
        )
        status = st.selectbox(
            "Status",
            [status for status in _STATUSES if status != "reassigned"],
            None,
            format_func=lambda status: states.LOOKS[status].label,
            placeholder="Any status",
            label_visibility=hidden,
            **url.bound("status", _STATUSES, None),
        )
        day = _ask_day()
    return FileFilter(
        None, folder or "", search or "", [feed] if feed else (), [status] if status else (), day, day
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


def _show_rows(desk: Desk, rows: list[FileRow], place: Place | None) -> list[FileRow]:
    columns = {
        "File": [path_of(row.key) for row in rows],
        "Status": [states.state_cell("gone" if row.gone else row.status) for row in rows],
        "Why": [_why(desk, row) for row in rows],
        "Feed": [row.feed for row in rows],
        "Arrived": [desk.local(row.arrived_at) for row in rows],
        "Rows": [row.row_count for row in rows],
        "Size": [row.size for row in rows],
    }
    config = {
        "File": st.column_config.TextColumn(width=250),
        "Status": states.state_column("Status", 125),
        "Why": st.column_config.TextColumn(width=190),
        "Arrived": time_column("Arrived", desk.workspace.settings.timezone),
        "Rows": st.column_config.NumberColumn(format="localized"),
        "Size": st.column_config.NumberColumn(format="bytes"),
    }
    ids = [row.id for row in rows]
    chosen = show_records(
        "files",
        ids,
        columns,
        f"Files in {place or 'every prefix'}",
        _open,
        config,
        most_rows=18,
        choosable=True,
    )
    return [row for row in rows if row.id in chosen]


def _open(file_id: str) -> None:
    url.go(file=file_id, run=None)


def _why(desk: Desk, row: FileRow) -> str:
    if row.cause:
        return states.cause_title(Cause(code=row.cause, columns=row.columns_of_cause))
    return (files.why_still_waiting(desk.workspace, row) if row.place == "incoming" else row.message) or ""


def _show_empty(desk: Desk, wanted: FileFilter) -> list[FileRow]:
    if wanted != FileFilter(wanted.place):
        st.info(
            "No file matches. Clear the search or a filter, or look under All.", icon=":material/search_off:"
        )
    elif wanted.place == "failed":
        st.success("No file has failed.", icon=":material/check_circle:")
    else:
        st.info(
            "Nothing here yet. Upload a file, or have a partner drop one in this place:",
            icon=":material/inbox:",
        )
        st.code(desk.workspace.store.url("incoming/"), language=None)
    return []
