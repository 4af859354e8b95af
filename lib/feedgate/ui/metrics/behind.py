"""The files, dispatches or runs behind one bar."""

from datetime import UTC, datetime

import streamlit as st

from feedgate.actions import metrics
from feedgate.actions.dispatch.queries import dispatches_since
from feedgate.actions.runs.browsing import dags
from feedgate.actions.runs.history import finished_runs
from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import counted
from feedgate.monitoring.periods import period_from
from feedgate.monitoring.series import MEASURES
from feedgate.ui import parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.dispatches.table import show_dispatch_table
from feedgate.ui.files.table import show_file_table
from feedgate.ui.metrics.controls import PERIOD_WORDS, chosen_feeds, chosen_zone
from feedgate.ui.metrics.pipeline import DISPATCH_BARS, RUN_BARS
from feedgate.ui.runs.table import show_run_table
from feedgate.ui.runs.words import title_of
from feedgate.ui.text import plain

_MOST_ROWS = 1000
_WORDS = {"failed": "Failed", "duplicate": "Duplicates", "time_held": "No longer failed", "judged": "Judged"}


def show_behind(desk: Desk) -> None:
    parts.back_button("Back to the charts", "behind", "at", "seconds")
    name, zone, heading = st.query_params["behind"], chosen_zone(desk), st.container()
    try:
        seconds = int(st.query_params["seconds"])
        start, length = datetime.fromtimestamp(int(st.query_params["at"]), zone), PERIOD_WORDS[seconds]
    except (KeyError, ValueError, OverflowError, OSError):
        raise InvalidRequestError("This link names no bar. Go back to the charts, and click one.") from None
    show = _show_runs if name in RUN_BARS else _show_dispatches if name in DISPATCH_BARS else _show_files
    what = show(desk, name, *period_from(start, seconds, zone))
    heading.header(plain(f"{what} in {length} from {start.day} {start:%b %Y, %H:%M %Z}"), anchor=False)


def _show_files(desk: Desk, name: str, start: float, end: float) -> str:
    if rows := metrics.files_behind(*desk, name, start, end, chosen_feeds(), _MOST_ROWS):
        show_file_table(
            rows,
            ("Failed at first for", lambda row: states.title_of(row.first_cause) if row.first_cause else ""),
            chosen_zone(desk),
            lambda file_id: url.open_page("files", file=file_id),
        )
    causes = ", ".join(map(states.title_of, name.split(",")))
    newest = "the newest " * (len(rows) == _MOST_ROWS)
    return (
        f"{_WORDS.get(name, 'Passed') if name in MEASURES else causes}: {newest}{counted(len(rows), 'file')}"
    )


def _show_dispatches(desk: Desk, name: str, start: float, end: float) -> str:
    bar, feeds = DISPATCH_BARS[name], chosen_feeds()
    found = [
        dispatch
        for dispatch in dispatches_since(*desk, datetime.fromtimestamp(start, UTC))
        if dispatch.at.timestamp() < end
        and dispatch.state in bar.states
        and (not feeds or dispatch.feed in feeds)
    ]
    if found:
        show_dispatch_table(desk, found, lambda id_: url.open_page("dispatches", dispatch=id_))
    return f"{bar.label}: {counted(len(found), 'dispatch', 'dispatches')}"


def _show_runs(desk: Desk, name: str, start: float, end: float) -> str:
    bar = RUN_BARS[name]
    page = finished_runs(*desk, datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC))
    if runs := [run for run in (page.runs if page else ()) if run.state in bar.states]:
        names = {view.dag.dag_id: title_of(view) for view in dags(*desk)}
        show_run_table(desk, runs, names, lambda run: url.open_page("runs", dag=run.dag_id, id=run.run_id))
    some = f" among the newest {len(page.runs):,}" if page and page.total > len(page.runs) else ""
    return f"{bar.label}: {counted(len(runs), 'run')}{some}"
