"""One chart over time. Figures are plain dictionaries, which Plotly checks once and not at each change."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import streamlit as st

from feedgate.core.words import readable_age
from feedgate.monitoring.series import Statistic, Values
from feedgate.ui import states, url
from feedgate.ui.text import plain

Unit = Literal["count", "number", "bytes", "seconds", "share"]
PALETTE = ("#d9453d", "#d9821e", "#8a63d2", "#1596a6", "#c26aa0", "#8791a0")
STATISTIC_WORDS: dict[Statistic, str] = {
    "Sum": "total",
    "Average": "average",
    "Minimum": "lowest",
    "Maximum": "highest",
    "p50": "median",
    "p95": "95% are within",
    "p99": "99% are within",
}
_PATTERNS = ("", "/", ".", "x", "\\", "-")  # So that stacked bars read without colour.
_TIME_UNITS = ((2 * 86_400, 86_400, " d"), (7200, 3600, " h"), (120, 60, " min"), (0, 1, " s"))
_MOST_CHANGES_NAMED = 6
_HEIGHT = 195
_PLAIN_AXIS = {"fixedrange": True, "automargin": False, "ticklabeloverflow": "allow"}


class Trace(NamedTuple):
    name: str
    values: Values
    colour: str = states.HEX["blue"]
    behind: str | None = None  # What a click on it lists.


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    unit: Unit
    traces: Sequence[Trace]
    help: str | None = None
    as_bars: bool = False
    threshold: float | None = None
    before: Values | None = None  # The period before, of all traces together.
    changes: Mapping[int, Sequence[str]] = field(default_factory=dict)
    when_empty: str = "No data in this range"
    statistic: Statistic | None = None

    @property
    def exact_title(self) -> str:
        """For a download, and for the chart's key."""
        return f"{self.title} ({self.statistic})" if self.statistic else self.title


def titled(title: str, statistic: Statistic | None) -> str:
    return f"{title} ({STATISTIC_WORDS[statistic]})" if statistic and statistic != "Sum" else title


def show_chart(chart: Chart, starts: Sequence[datetime], seconds: int) -> None:
    with st.container(border=True, gap=None):
        st.markdown(f"**{plain(titled(chart.title, chart.statistic))}**", help=chart.help)
        key = f"chart {chart.exact_title}"
        if not _values_in(chart):
            with st.container(height=_HEIGHT, border=False, vertical_alignment="center"):
                st.caption(plain(chart.when_empty), text_alignment="center")
            return

        def open_behind() -> None:
            for point in st.session_state[key].selection.points:
                number = point["curve_number"]
                if number < len(chart.traces) and (behind := chart.traces[number].behind):
                    at = int(starts[point["point_index"]].timestamp())
                    url.go(behind=behind, at=str(at), seconds=str(seconds))

        opens = any(trace.behind for trace in chart.traces)
        st.plotly_chart(
            _figure_of(chart, starts, seconds),
            key=key,
            on_select=open_behind if opens else "ignore",
            selection_mode="points",
            config={"displayModeBar": False},
            alt=f"{chart.title}, over time",
        )


def _figure_of(chart: Chart, starts: Sequence[datetime], seconds: int) -> dict[str, Any]:
    x = [f"{start:%Y-%m-%d %H:%M}" for start in starts]
    every = _values_in(chart)
    highest = max([*every, chart.threshold or 0])
    # A threshold far above the figures would flatten them, so it is then only named.
    is_far = chart.unit == "seconds" and highest > 20 * max(every)
    scale, suffix = 1, "B" if chart.unit == "bytes" else ""
    if chart.unit == "seconds":
        top = max(every) if is_far else highest
        scale, suffix = next((scale, suffix) for least, scale, suffix in _TIME_UNITS if top >= least)
    shown = {"share": ".1%", "bytes": ".3~s"}.get(chart.unit, ",.2~f")

    def trace(name: str, values: Values, **look: object) -> dict[str, object]:
        y = values if scale == 1 else [value and value / scale for value in values]
        hover = f"%{{y:{shown}}}{suffix}"
        return {"name": html.escape(name), "x": x, "y": y, "hovertemplate": hover, **look}

    line = {"type": "scatter", "mode": "lines+markers", "cliponaxis": False}
    data = [
        trace(t.name, t.values, type="bar", marker=_bar(t.colour, _PATTERNS[n % len(_PATTERNS)]))
        if chart.as_bars
        else trace(t.name, t.values, **line, line={"color": t.colour, "width": 2}, marker={"size": 4})
        for n, t in enumerate(chart.traces)
    ]
    if chart.before is not None:
        faint = {"color": states.HEX["gray"], "width": 1.5, "dash": "dot"}
        ticks = {
            "mode": "markers",
            "marker": {"symbol": "line-ew", "size": 9, "line": {"color": states.HEX["gray"], "width": 2}},
        }
        dotted = {"line": faint, "marker": {"size": 3}}
        earlier = [value or None for value in chart.before] if chart.as_bars else chart.before
        data.append(trace("Period before", earlier, **line | (ticks if chart.as_bars else dotted)))
    if chart.changes:
        data.append(_change_marks(chart.changes, x))
    half, has_legend = seconds * 500, chart.traces[0].name != chart.title
    ends = [start.replace(tzinfo=None) for start in (starts[0], starts[-1])]
    layout: dict[str, Any] = {
        "template": {},
        "height": _HEIGHT,
        # Given margins, and labels that may overflow, spare the browser measuring each label and drawing again.
        "margin": {"t": 8, "b": 22, "l": 46, "r": 12, "autoexpand": has_legend},
        "barmode": "stack",
        "hovermode": "x unified",
        "showlegend": has_legend,
        "legend": {
            "orientation": "h",
            "y": 1.04,
            "yanchor": "bottom",
            "font": {"size": 11},
            "x": 0,
            "traceorder": "normal",
        },
        "xaxis": {
            "type": "date",
            "range": [
                str(ends[0] - timedelta(milliseconds=half)),
                str(ends[1] + timedelta(milliseconds=half)),
            ],
            **_PLAIN_AXIS,
            "nticks": 6,
            "tickangle": 0,
            "tickformat": _tick_format((ends[1] - ends[0]).days),
            "hoverformat": "%a %-d %b %Y" + ("" if seconds >= 86_400 else ", %H:%M"),
        },
        "yaxis": {
            "rangemode": "tozero",
            **_PLAIN_AXIS,
            "nticks": 5,
            "ticksuffix": suffix,
            "tickformat": {"share": ".0%", "seconds": ",~f"}.get(
                chart.unit, "~s" if highest >= 1000 else ",~f"
            ),
        },
    }
    if chart.changes:
        layout["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    if chart.unit == "share":
        layout["yaxis"]["range"] = [0, 1.12]
    elif chart.unit == "count" and highest < 3 and len(chart.traces) * highest < 8:
        layout["yaxis"] |= {"dtick": 1} | ({} if highest else {"range": [0, 1]})
    _mark_threshold(layout, chart, scale, is_far)
    return {"data": data, "layout": layout}


def _values_in(chart: Chart) -> list[float]:
    series = (*(trace.values for trace in chart.traces), chart.before or ())
    return [value for values in series for value in values if value is not None]


def _tick_format(days: int) -> str:
    return "%H:%M" if days < 1 else "%a %H:%M" if days < 4 else "%-d %b" if days < 200 else "%b %Y"


def _bar(colour: str, pattern: str) -> dict[str, object]:
    return {"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay", "size": 5, "solidity": 0.2}}


def _change_marks(changes: Mapping[int, Sequence[str]], x: Sequence[str]) -> dict[str, object]:
    def words(lines: Sequence[str]) -> str:
        more = [f"and {len(lines) - _MOST_CHANGES_NAMED} more"] if len(lines) > _MOST_CHANGES_NAMED else []
        return "<br>".join(
            html.escape(line[:80], quote=False) for line in (*lines[:_MOST_CHANGES_NAMED], *more)
        )

    return {
        "type": "scatter",
        "name": "Schema change",
        "showlegend": False,
        "mode": "markers",
        "yaxis": "y2",
        "x": [x[number] for number in changes],
        "y": [1] * len(changes),
        "hovertext": [words(lines) for lines in changes.values()],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "cliponaxis": False,
        "marker": {"symbol": "triangle-down", "size": 9, "color": states.HEX["violet"]},
    }


def _mark_threshold(layout: dict[str, Any], chart: Chart, scale: int, is_far: bool) -> None:
    if chart.threshold is None:
        return
    red, y = states.HEX["red"], chart.threshold / scale
    limit = (
        f"below {y:.0%}"
        if chart.unit == "share"
        else f"above {readable_age(timedelta(seconds=chart.threshold))}"
    )
    label = {
        "text": f"Alarm {limit}",
        "font": {"color": red, "size": 11},
        "showarrow": False,
        "xref": "paper",
        "x": 0,
    }
    if is_far:
        layout["annotations"] = [label | {"yref": "paper", "y": 1, "yanchor": "bottom", "x": 1}]
        layout["margin"]["t"] = 20
        return
    layout["annotations"] = [label | {"y": y, "yanchor": "top"}]
    dashes = {"color": red, "width": 1.5, "dash": "dash"}
    layout["shapes"] = [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": dashes}]
