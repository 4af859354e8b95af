"""Files, as a table."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import streamlit as st

from feedgate.ledger.file_rows import FileRow
from feedgate.store.layout import path_of
from feedgate.ui import states
from feedgate.ui.tables import on_request, show_records, text_column, time_column


def show_file_table(
    rows: Sequence[FileRow],
    why: tuple[str, Callable[[FileRow], str]],
    zone: ZoneInfo,
    on_open: Callable[[str], None],
    choosable: bool = False,
) -> list[FileRow]:
    """Gives the chosen rows. `why` is the heading of the column for causes, and its words for a row."""
    heading, reason = why
    columns = {
        "Status": [states.state_cell("gone" if row.gone else row.status) for row in rows],
        "File": [path_of(row.key) for row in rows],
        heading: list(map(reason, rows)),
        "Feed": [row.feed for row in rows],
        "Arrived": [datetime.fromtimestamp(row.arrived_at, UTC).astimezone(zone) for row in rows],
        "Rows": [row.row_count for row in rows],
        "Size": [row.size for row in rows],
    }
    config = {  # With widths, the browser need not format and measure every cell to find them.
        "Status": states.state_column("Status", pinned=True),
        "File": text_column(184),
        heading: text_column(146),
        "Feed": on_request(text_column(130)),
        "Arrived": time_column("Arrived", zone),
        "Rows": on_request(st.column_config.NumberColumn(format="localized", width=80)),
        "Size": on_request(st.column_config.NumberColumn(format="bytes", width=75)),
    }
    ids = [row.id for row in rows]
    chosen = set(show_records("files", ids, columns, "Files, newest first", on_open, config, 18, choosable))
    return [row for row in rows if row.id in chosen]
