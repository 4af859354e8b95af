"""Dispatches, as a table."""

from collections.abc import Callable, Sequence

import streamlit as st

from feedgate.actions.dispatch.records import Dispatch
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches import words
from feedgate.ui.tables import on_request, show_records, text_column, time_column


def show_dispatch_table(desk: Desk, dispatches: Sequence[Dispatch], on_open: Callable[[str], None]) -> None:
    zone, link = desk.workspace.settings.timezone, st.column_config.LinkColumn
    columns: dict[str, list[object]] = {
        "State": [states.state_cell(d.state) for d in dispatches],
        "Feed": [d.feed for d in dispatches],
        "Why": [words.REASONS[d.order.reason] for d in dispatches],
        "When": [desk.local(d.at).replace(tzinfo=None) for d in dispatches],
        "Run": [d.progress.run_url or None for d in dispatches],
        "Pull request": [d.progress.pull_url or None for d in dispatches],
        "Next try": [d.next_try and desk.local(d.next_try).replace(tzinfo=None) for d in dispatches],
        "Note": [words.remark(d) for d in dispatches],
    }
    filled = {name: values for name, values in columns.items() if any(values)}
    config = {
        "State": states.state_column("State", 104, pinned=True),
        "Feed": text_column(110),
        "Why": text_column(102),
        "When": time_column("When", zone),
        "Run": on_request(link(display_text="Run", width=50)),
        "Pull request": link(display_text=r"/(\d+)$", width=78),
        "Next try": on_request(time_column("Next try", zone)),
        "Note": text_column(96 if "Pull request" in filled else 174),
    }
    ids = [dispatch.id for dispatch in dispatches]
    show_records("dispatches", ids, filled, "Dispatches", on_open, config, most_rows=17)
