"""How a feed's rules have fared, by data date."""

import html
from collections import defaultdict
from datetime import date, timedelta
from typing import NamedTuple

import plotly.graph_objects as go
import streamlit as st

from feedgate.actions import rules
from feedgate.contracts.rules.model import WHOLE_FILE, waiver_of
from feedgate.core.words import counted
from feedgate.ui import parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.rules.looks import GRAVEST_FIRST, look_of

_FEWEST_DAYS, _DAYS = 14, 30
# A sign in each square, so that the chart reads without colour.
_SIGNS = dict(zip(GRAVEST_FIRST, "✕–?→!≈✓", strict=True))


class _Square(NamedTuple):
    look: str
    file: str
    rows: int  # That break the rule.


def show_results_over_time(desk: Desk, feed: str) -> None:
    state = desk.workspace.ledger.known_state(feed)
    found: dict[tuple[str, date], list[_Square]] = defaultdict(list)
    for delivery, tallies in rules.results_over_time(*desk, feed, _DAYS):
        then = state.version(delivery.last.contract_version or 1).contract.rules
        for rule, tally in zip(then, tallies, strict=True):
            look = look_of(tally.outcome, rule.action, waiver_of(rule.name) in delivery.waived)
            if look == "failed" and delivery.set_aside:  # On a second look, it kept rows from being freed.
                look = "set_aside"
            rows = 0 if rule.kind in WHOLE_FILE else tally.failed
            found[html.escape(rule.name, False), delivery.arrival.data_date].append(
                _Square(look, delivery.id, rows)
            )
    if not found:
        return
    st.subheader("Results", anchor=False, help="By the date that each file is for. Click a square.")
    event = st.plotly_chart(
        _chart({place: _of_day(squares) for place, squares in found.items()}),
        key="rule results",
        on_select="rerun",
        selection_mode="points",
        config={"displayModeBar": False},
        alt="Each rule's result, and the rows that break rules, by day",
    )
    for point in event.selection.points[:1]:
        if file := point.get("customdata"):
            url.open_page("files", file=file[0], tab="Rules")


def _of_day(squares: list[_Square]) -> _Square:
    gravest = min(squares, key=lambda square: GRAVEST_FIRST.index(square.look))
    return gravest._replace(rows=sum(square.rows for square in squares))


def _chart(found: dict[tuple[str, date], _Square]) -> go.Figure:
    chart, names = go.Figure(), list(dict.fromkeys(name for name, _ in found))
    for look, sign in _SIGNS.items():
        if not (squares := {place: square for place, square in found.items() if square.look == look}):
            continue
        is_plain = look == "passed"  # Pale, as on Overview, so that trouble stands out.
        label, colour = states.LOOKS[look].label, states.HEX[states.LOOKS[look].colour]
        days, rows = [str(day) for _, day in squares], [square.rows for square in squares.values()]
        shared = {
            "x": days,
            "customdata": [[square.file] for square in squares.values()],
            "hovertext": [
                name + f": {counted(s.rows, 'row')}" * bool(s.rows) for (name, _), s in squares.items()
            ],
            "hovertemplate": f"%{{hovertext}}<br>%{{x|%a %-d %b}}: {label.lower()}<extra></extra>",
            "legendgroup": look,
        }
        chart.add_scatter(
            y=[name for name, _ in squares],
            name=label if is_plain else f"{sign} {label}",
            mode="markers" if is_plain else "markers+text",
            text=sign,
            textfont={"color": "white", "size": 10},
            marker={"symbol": "square", "size": 16, "color": colour, "opacity": 0.45 if is_plain else 1},
            **shared,
        )
        chart.add_bar(y=rows, yaxis="y2", marker_color=colour, showlegend=False, width=6e7, **shared)
    last, grid, bars = max(day for _, day in found), 24 * len(names), 110
    first = min(last - timedelta(days=_FEWEST_DAYS), *(day - timedelta(days=1) for _, day in found))
    edges, split = [f"{first} 12:00", f"{last} 12:00"], bars / (grid + bars)
    fixed = {"fixedrange": True, "showgrid": False}
    return chart.update_layout(
        height=grid + bars + 70,
        margin={"t": 30, "b": 30, "l": 0, "r": 0},
        barmode="stack",
        legend=parts.GRID_LEGEND,
        xaxis={"type": "date", "range": edges, "tickformat": "%-d %b", "anchor": "y2", **fixed},
        yaxis={
            "type": "category",
            "categoryarray": names,
            "range": [len(names) - 0.5, -0.5],
            "domain": [split, 1],
            **fixed,
        },
        yaxis2={
            "title": "Failing rows",
            "domain": [0, split * 0.85],
            "rangemode": "nonnegative",
            "fixedrange": True,
        },
    )
