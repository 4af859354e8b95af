"""The files behind one bar."""

from datetime import UTC, datetime

import streamlit as st

from feedgate.actions import metrics
from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import counted
from feedgate.monitoring.periods import period_from
from feedgate.monitoring.series import MEASURES
from feedgate.store.layout import path_of
from feedgate.ui import states, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.controls import PERIOD_WORDS, chosen_feeds, chosen_zone
from feedgate.ui.tables import show_records, time_column
from feedgate.ui.text import plain

_MOST_ROWS = 1000
_WORDS = {"failed": "Failed", "duplicate": "Duplicates", "time_held": "No longer failed", "judged": "Judged"}
_OPENED = "file behind a bar"


def show_behind(desk: Desk) -> None:
    if opened := st.session_state.pop(_OPENED, None):
        url.open_page("files", file=opened)
    back = dict.fromkeys(("behind", "at", "seconds"))
    st.button(
        "Back to the charts", icon=":material/arrow_back:", type="tertiary", on_click=url.go, kwargs=back
    )
    name, zone = st.query_params["behind"], chosen_zone(desk)
    try:
        seconds = int(st.query_params["seconds"])
        start, length = datetime.fromtimestamp(int(st.query_params["at"]), zone), PERIOD_WORDS[seconds]
    except (KeyError, ValueError, OverflowError, OSError):
        raise InvalidRequestError("This link names no bar. Go back to the charts, and click one.") from None
    rows = metrics.files_behind(*desk, name, *period_from(start, seconds, zone), chosen_feeds(), _MOST_ROWS)
    what = (
        _WORDS.get(name, "Processed")
        if name in MEASURES
        else ", ".join(map(states.title_of, name.split(",")))
    )
    count = f"the newest {_MOST_ROWS:,} files" if len(rows) == _MOST_ROWS else counted(len(rows), "file")
    st.header(plain(f"{what}: {count} in {length} from {start.day} {start:%b %Y, %H:%M %Z}"), anchor=False)
    if not rows:
        return
    columns = {
        "File": [path_of(row.key) for row in rows],
        "Status now": [states.state_cell("gone" if row.gone else row.status) for row in rows],
        "Failed at first for": [row.first_cause and states.title_of(row.first_cause) for row in rows],
        "Feed": [row.feed for row in rows],
        "Arrived": [datetime.fromtimestamp(row.arrived_at, UTC).astimezone(zone) for row in rows],
        "Rows": [row.passed_rows for row in rows],
        "Size": [row.size for row in rows],
    }
    config = {
        "Status now": states.state_column("Status now"),
        "Arrived": time_column("Arrived", zone),
        "Rows": st.column_config.NumberColumn(format="localized"),
        "Size": st.column_config.NumberColumn(format="bytes"),
    }
    show_records("behind", [row.id for row in rows], columns, "The files behind the bar", _open, config, 18)


def _open(file_id: str) -> None:
    st.session_state[_OPENED] = file_id
