"""Each partner's month."""

from collections.abc import Sequence
from datetime import date

import streamlit as st

from feedgate.actions import metrics
from feedgate.core.words import readable_duration
from feedgate.monitoring.scorecard import DEFINITIONS, Score
from feedgate.ui import parts, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.controls import ask_feeds, ask_zone, chosen_zone
from feedgate.ui.metrics.download import download_button
from feedgate.ui.tables import on_request, show_table

_MOST_MONTHS = 120
_DAYS_TO_SETTLE = 3  # So early in a month, the one that has just ended says more.


def show_scorecard(desk: Desk) -> None:
    if (first := metrics.first_arrival(*desk)) is None:
        parts.empty_state("scoreboard", "No scores yet", "The scorecard begins with the first file.")
        return
    zone = chosen_zone(desk)
    today, first = desk.workspace.now().astimezone(zone).date(), first.astimezone(zone)
    last = today.year * 12 + today.month - 1
    numbers = range(last, min(first.year * 12 + first.month - 1, last) - 1, -1)[:_MOST_MONTHS]
    months = {f"{(day := date(n // 12, n % 12 + 1, 1)):%Y-%m}": day for n in numbers}
    usual = list(months)[min(today.day <= _DAYS_TO_SETTLE, len(months) - 1)]
    with (row := st.container(horizontal=True, vertical_alignment="center", gap="xsmall")):
        binding = url.bound("month", months, usual)
        month = st.selectbox(
            "Month",
            list(months),
            format_func=lambda m: f"{months[m]:%B %Y}",
            width=180,
            label_visibility="collapsed",
            **binding,
        )
        kinds = ("partner", "feed")
        by = st.segmented_control(
            "By",
            kinds,
            format_func="By {}".format,
            required=True,
            size="large",
            label_visibility="collapsed",
            **url.bound("by", kinds, "partner"),
        )
        feeds = ask_feeds(desk)
        with st.popover("Options", icon=":material/tune:"):
            ask_zone(desk)
    if not (scores := metrics.scores(*desk, months[month], zone, feeds, by == "feed")):
        parts.empty_state("search_off", "No file landed or was due", "Choose another month, or other feeds.")
        return
    columns = _columns(scores, str(by).capitalize())
    with row:
        exact = {name: values for name, values in columns.items() if name != "Time to fix"}
        download_button(
            f"scorecard-{month}", exact | {"Time to fix in seconds": [s.seconds_to_fix for s in scores]}
        )
    _show_totals(scores)
    number = st.column_config.NumberColumn
    config = {
        "On time": st.column_config.ProgressColumn(
            help=DEFINITIONS["On time"], format="%.0f%%", min_value=0, max_value=100, width=104
        ),
        "Right first time": number(help=DEFINITIONS["Right first time"], format="%.0f%%"),
        "Failed": on_request(number()),
    }
    show_table(columns, "The scorecard", config, most_rows=14)
    st.caption("  \n".join(f"**{name}.** {definition}" for name, definition in DEFINITIONS.items()))
    st.caption("A partner is the first part of a feed's name. A feed without a deadline has no files due.")


def _show_totals(scores: Sequence[Score]) -> None:
    due, files = sum(s.due for s in scores), sum(s.files for s in scores)
    on_time, right = sum(s.on_time for s in scores), sum(s.right_first_time for s in scores)
    with st.grid(4, min_column_width=120):
        st.metric("On time", f"{on_time / due:.1%}" if due else "–")
        st.metric("Late or missing", f"{due - on_time:,} of {due:,}")
        st.metric("Right first time", f"{right / files:.1%}" if files else "–")
        st.metric("Failed", f"{files - right:,} of {files:,}")


def _columns(scores: Sequence[Score], heading: str) -> dict[str, Sequence[object]]:
    return {
        heading: [s.partner for s in scores],
        "On time": [round(100 * s.on_time / s.due, 2) if s.due else None for s in scores],
        "Due": [s.due for s in scores],
        "Late or missing": [s.due - s.on_time for s in scores],
        "Excused": [s.excused for s in scores],
        "Right first time": [
            round(100 * s.right_first_time / s.files, 2) if s.files else None for s in scores
        ],
        "Files": [s.files for s in scores],
        "Failed": [s.files - s.right_first_time for s in scores],
        "Time to fix": [
            None if s.seconds_to_fix is None else readable_duration(s.seconds_to_fix) for s in scores
        ],
        "Not fixed": [s.files - s.right_first_time - s.fixed for s in scores],
    }
