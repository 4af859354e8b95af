"""Each feed's recent days, as a grid of squares."""

from datetime import date, timedelta

import plotly.graph_objects as go
import streamlit as st

from feedgate.actions import expecting, feeds, files, overview
from feedgate.core.words import counted
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk

_DAYS = 30
_KEY = "health grid"
_MOST_FEEDS = 25
# Trouble has a sign, so that the grid reads without colour. A good day is pale and plain, so that trouble stands out.
_SQUARES: dict[str, tuple[str, states.Colour, str]] = {
    "passed": ("Passed", "green", ""),
    "failed": ("Failed", "red", "✕"),
    "late": ("Late, not arrived", "orange", "!"),
    "arrived_late": ("Passed, came late", "green", "!"),
    "waiting": ("Waiting", "blue", "…"),
    "closed": ("Withdrawn, dismissed or excused", "gray", "–"),
}


def show_health_grid(desk: Desk) -> None:
    summaries = [summary for summary in feeds.summaries(*desk) if summary.health != "retired"]
    if not summaries:
        return
    shown = sorted(summaries, key=lambda summary: summary.health == "healthy")[:_MOST_FEEDS]
    names = sorted(summary.contract.feed for summary in shown)
    last = overview.today(desk.workspace)
    days = [last - timedelta(days=ago) for ago in reversed(range(_DAYS))]
    st.header(
        f"The last {_DAYS} days", anchor=False, help="By the date that each file is for. Click a square."
    )
    if len(summaries) > len(names):
        st.caption(
            f"{len(names)} of {len(summaries):,} feeds, those in trouble first. The Feeds page has them all."
        )
    chart = _grid(names, days, squares := _with_deadlines(desk, names, days))
    options = {"displayModeBar": False}
    alt = "The state of each feed's files, by day"

    def open_square() -> None:
        for point in st.session_state[_KEY].selection.points[:1]:
            feed, day = point["y"], date.fromisoformat(point["x"][:10])
            _open_square(feed, day, squares.get((feed, day)))

    st.plotly_chart(chart, key=_KEY, on_select=open_square, selection_mode="points", config=options, alt=alt)


@feedback.callback
def _open_square(desk: Desk, feed: str, day: date, square: tuple[str, int] | None) -> None:
    if square and square[0] == "late":
        url.open_page("feeds", feed=feed, tab="Deadline")
    found = files.list_files(*desk, files.FileFilter(feeds=[feed], since=day, until=day), 2)
    url.open_page("files", **({"file": found[0].id} if len(found) == 1 else {"feed": feed, "day": str(day)}))


def _with_deadlines(
    desk: Desk, names: list[str], days: list[date]
) -> dict[tuple[str, date], tuple[str, int]]:
    found: dict[tuple[str, date], tuple[str, int]] = {**overview.day_states(*desk, days[0], days[-1])}
    for feed, results in expecting.recent_outcomes(*desk, names).items():
        for one in results:
            state, count = found.get(square := (feed, one.due.data_date), (None, 0))
            if one.due.data_date < days[0] or state in ("failed", "waiting", "late"):
                continue
            if one.is_open or one.result == "arrived_late":
                found[square] = ("late" if one.is_open else "arrived_late", count)
            elif state is None and one.result == "excused":
                found[square] = ("closed", 0)
    return found


def _grid(names: list[str], days: list[date], found: dict[tuple[str, date], tuple[str, int]]) -> go.Figure:
    chart = go.Figure(layout={"template": {}})  # Copying the usual one takes longer than all the rest.
    empty = [(name, day) for name in names for day in days if (name, day) not in found]
    chart.add_scatter(
        x=[str(day) for _, day in empty],
        y=[name for name, _ in empty],
        name="No file",
        mode="markers",
        marker={"symbol": "square-open", "size": 17, "color": states.HEX["gray"], "opacity": 0.4},
        hovertemplate="%{y}, %{x|%a %-d %b}: no file<extra></extra>",
    )
    squares = sorted(found.items())  # The same chart each time, so that the browser keeps it.
    for state, (label, colour, sign) in _SQUARES.items():
        cells = [
            (name, day, count) for (name, day), (its, count) in squares if its == state and name in names
        ]
        chart.add_scatter(
            x=[str(day) for _, day, _ in cells],
            y=[name for name, _, _ in cells],
            hovertext=[counted(count, "file") for _, _, count in cells],
            name=f"{sign} {label}".strip(),
            mode="markers+text" if sign else "markers",
            text=sign,
            textfont={"color": "white", "size": 11},
            marker={
                "symbol": "square",
                "size": 19,
                "color": states.HEX[colour],
                "opacity": 1 if sign else 0.45,
            },
            hovertemplate=f"%{{y}}, %{{x|%a %-d %b}}: %{{hovertext}}, {label.lower()}<extra></extra>",
        )
    edges = [f"{days[0] - timedelta(days=1)} 12:00", f"{days[-1]} 12:00"]
    chart.update_xaxes(type="date", range=edges, tickformat="%-d %b", showgrid=False, fixedrange=True)
    chart.update_yaxes(
        type="category", categoryarray=names, range=[len(names) - 0.5, -0.5], showgrid=False, fixedrange=True
    )
    return chart.update_layout(
        height=70 + 26 * len(names), margin={"t": 30, "b": 30, "l": 0, "r": 0}, legend=parts.GRID_LEGEND
    )
