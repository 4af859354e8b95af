"""The namespace's own series, which can reach back before the ledger."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from feedgate.actions import metrics
from feedgate.core.words import readable_age
from feedgate.monitoring.periods import Periods
from feedgate.monitoring.publishing import UNITS
from feedgate.monitoring.series import Statistic, Values
from feedgate.services.cloudwatch import Series
from feedgate.ui import parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.charts import Chart, Trace, Unit, show_chart
from feedgate.ui.metrics.controls import ask_view
from feedgate.ui.metrics.download import download_button
from feedgate.ui.text import plain

_MOST_CHARTS = 12
_KEPT_SECONDS = 60  # Each read costs money, and no series has finer points.
_UNITS: dict[str, Unit] = {"Seconds": "seconds", "Bytes": "bytes"}
_COUNTS = ("FileProcessed", "FileFailed", "FileDuplicate")
_SUMMED = (*_COUNTS, "RowsProcessed", "BytesProcessed")


def show_cloudwatch(desk: Desk) -> None:
    settings = desk.workspace.settings.cloudwatch
    if not settings.enabled:
        parts.empty_state(
            "cloud_off",
            "CloudWatch is not set up",
            "The other tabs do not need it. To publish figures there and chart the series that it already has, "
            "an admin sets `cloudwatch.enabled = true` in `feedgate.toml`.",
        )
        return
    view, toolbar = ask_view(desk, with_feeds=False)
    known = {str(series): series for series in _series(desk, repr(desk.actor))}
    usual = [name for name, series in known.items() if not series.dimensions][:6]
    wanted = [name for name in st.query_params.get("series", "").split("|") if name in known]
    st.session_state["series"] = (wanted or usual)[:_MOST_CHARTS]
    names = st.multiselect(
        plain(f"Series in {settings.namespace}"),
        list(known),
        key="series",
        max_selections=_MOST_CHARTS,
        on_change=lambda: url.go(series="|".join(st.session_state["series"])),
    )
    asked = tuple((known[name], view.asked.statistic or _usual(known[name])) for name in names)
    periods = view.asked.periods
    starts, seconds, found = _read(desk, repr(desk.actor), asked, periods.edges, periods)
    before = periods.before()
    earlier = _read(desk, repr(desk.actor), asked, before.edges, before) if view.compares else None
    columns: dict[str, Values] = {}
    with st.grid(3, min_column_width=300):
        for number, (series, statistic) in enumerate(asked):
            title, unit = str(series), _UNITS.get(UNITS.get(series.name, ""), "number")
            # Where the earlier points are coarser, they cannot be laid over these.
            old = (
                (earlier[2][number] + [None] * len(starts))[: len(starts)]
                if earlier and earlier[1] == seconds
                else None
            )
            colour = states.HEX["red" if series.name == "FileFailed" else "blue"]
            trace = Trace(title, found[number], colour)
            chart = Chart(title, unit, [trace], as_bars=statistic == "Sum", before=old, statistic=statistic)
            columns[chart.exact_title] = found[number]
            show_chart(chart, starts, seconds)
    st.caption(f"Each point is {readable_age(timedelta(seconds=seconds))}. Late points take hours to appear.")
    with toolbar:
        download_button("cloudwatch", {"Period start": [start.isoformat() for start in starts], **columns})


def _usual(series: Series) -> Statistic:
    return "Sum" if series.name in _SUMMED else "Average"


@st.cache_data(ttl=10 * _KEPT_SECONDS, show_spinner="Asking CloudWatch")
def _series(_desk: Desk, scope: str) -> list[Series]:
    return metrics.cloudwatch_series(*_desk)


@st.cache_data(ttl=_KEPT_SECONDS, max_entries=50, show_spinner="Asking CloudWatch")
def _read(
    _desk: Desk,
    scope: str,
    asked: tuple[tuple[Series, Statistic], ...],
    edges: tuple[float, ...],
    _periods: Periods,
) -> tuple[list[datetime], int, list[Values]]:
    """`scope` and `edges` stand for the actor and the periods in the cache's key."""
    found, seconds = metrics.cloudwatch_points(*_desk, asked, _periods)
    # CloudWatch rounds the start down, and counts its periods from there.
    first = min((at.timestamp() for points in found for at in points), default=edges[0])
    origin = edges[0] - (edges[0] - first) % seconds
    moments = [datetime.fromtimestamp(at, UTC) for at in range(int(origin), int(edges[-1]), seconds)]
    values: list[Values] = [
        [points.get(at, 0 if series.name in _COUNTS and statistic == "Sum" else None) for at in moments]
        for (series, statistic), points in zip(asked, found, strict=True)
    ]
    return [at.astimezone(_periods.zone) for at in moments], seconds, values
