"""The ledger's charts, under their totals and the alarms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import streamlit as st

from feedgate.actions import alerts, metrics
from feedgate.core.words import readable_duration, readable_size
from feedgate.monitoring import alarms
from feedgate.monitoring.series import MEASURES, Figures, Values
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.charts import PALETTE, Chart, Trace, Unit, show_chart
from feedgate.ui.metrics.controls import PERIOD_WORDS, View, ask_view
from feedgate.ui.metrics.download import download_button
from feedgate.ui.metrics.pipeline import pipeline_charts

_OUTCOMES = {"processed": "passed", "failed": "failed", "duplicate": "duplicate"}


def show_board(desk: Desk) -> None:
    if metrics.first_arrival(*desk) is None:
        st.info(
            "There is nothing to chart yet. Figures appear with the first file.", icon=":material/monitoring:"
        )
        return
    view = ask_view(desk)
    periods = view.asked.periods
    now = metrics.figures(*desk, view.asked)
    before = metrics.figures(*desk, replace(view.asked, periods=periods.before())) if view.compares else None
    _show_totals(view, now, before)
    footing = st.container(horizontal=True, vertical_alignment="center")
    starts, charts = periods.starts, [*_charts(desk, view, now, before), *pipeline_charts(desk, view)]
    # Those with legends need the width.
    for across, some in ((2, charts[:2]), (3, charts[2:8]), (2, charts[8:])):
        with st.grid(across, min_column_width=280):
            for chart in some:
                show_chart(chart, starts, periods.seconds)
    with footing:
        show_alarms(desk)
        each = f"{PERIOD_WORDS[periods.seconds]} a point, {periods.zone} · click a bar for its files"
        st.caption(each, text_alignment="right")
        download_button(
            "feedgate-metrics", {"Period start": [s.isoformat() for s in starts], **_columns(charts)}
        )


def show_alarms(desk: Desk) -> None:
    badges = [
        f"{alarms.TITLES[name]} {states.badge(alarm.state)}"
        for name, alarm in alerts.alarm_states(*desk).items()
    ]
    if badges:
        st.markdown(" &ensp; ".join(badges), width="content", help="The alarms now, over all feeds.")


def _show_totals(view: View, now: Figures, before: Figures | None) -> None:
    def named(label: str, name: str) -> str:
        statistic = view.asked.statistic or MEASURES[name].usual
        return label if statistic == "Sum" else f"{label} ({statistic})"

    tiles: list[tuple[str, str, Callable[[float], str], Literal["normal", "inverse", "off"]]] = [
        ("Processed", "processed", "{:,.0f}".format, "off"),
        ("Failed", "failed", "{:,.0f}".format, "inverse"),
        ("Duplicates", "duplicate", "{:,.0f}".format, "off"),
        ("Success rate", "success_rate", "{:.1%}".format, "normal"),
        (named("Rows", "rows"), "rows", "{:,.0f}".format, "off"),
        (named("Bytes", "bytes"), "bytes", readable_size, "off"),
        (named("To processed", "time_to_processed"), "time_to_processed", readable_duration, "inverse"),
    ]
    with st.container(horizontal=True):
        for label, name, words, colour in tiles:
            value, earlier = now.totals[name], before.totals[name] if before else None
            change = None if value is None or earlier is None else value - earlier
            delta = (
                f"{'-' if change < 0 else '+'}{words(abs(change))}"
                if change and words(abs(change)) != words(0)
                else None
            )
            st.metric(label, "–" if value is None else words(value), delta, delta_color=colour)


def _charts(desk: Desk, view: View, now: Figures, before: Figures | None) -> Iterator[Chart]:
    limits, changes = (
        alarms.thresholds(desk.workspace.settings.alarms),
        metrics.schema_changes(*desk, view.asked),
    )

    def single(title: str, unit: Unit, name: str, about: str, **options: Any) -> Chart:
        if name in MEASURES:
            title = f"{title} ({view.asked.statistic or MEASURES[name].usual})"
        trace = Trace(title, now.series[name], behind=name if name in MEASURES else None)
        return Chart(title, unit, [trace], about, before=before.series[name] if before else None, **options)

    outcomes = [
        Trace(name.capitalize(), now.series[name], states.HEX[states.LOOKS[state].colour], name)
        for name, state in _OUTCOMES.items()
    ]
    earlier = _added([before.series[name] for name in _OUTCOMES]) if before else None
    about = "Processed: when a file passed, also after a failure. Failed and duplicate: at its first verdict."
    yield Chart("Files", "count", outcomes, about, as_bars=True, before=earlier, changes=changes)
    earlier = before.series["failed"] if before else None
    about = "By the cause of each file's first failure."
    yield Chart(
        "Failures by cause", "count", _causes(now), about, as_bars=True, before=earlier, changes=changes
    )
    about = "The share of first verdicts that were no failure."
    yield single(
        "Success rate", "share", "success_rate", about, threshold=1 - limits["failure_rate"], changes=changes
    )
    yield single("Rows", "number", "rows", "Of the files that passed.", as_bars=True, changes=changes)
    yield single("Bytes", "bytes", "bytes", "Of the files that passed.", as_bars=True, changes=changes)
    yield single("Landing to processed", "seconds", "time_to_processed", "With any time spent in failed/.")
    yield single(
        "Backlog", "count", "backlog", "The most files that waited in incoming/, counted each minute."
    )
    about = "The longest that a file had waited in incoming/."
    yield single("Oldest waiting file", "seconds", "oldest_waiting", about, threshold=limits["backlog_age"])
    about = "From a failure until the file passed, was corrected or was dismissed. Shown when that happened."
    yield single("Time in failed", "seconds", "time_held", about, as_bars=True)


def _causes(figures: Figures) -> list[Trace]:
    codes = list(figures.causes)
    named = codes if len(codes) <= len(PALETTE) else codes[: len(PALETTE) - 1]
    traces = [
        Trace(states.title_of(code), figures.causes[code], colour, code)
        for code, colour in zip(named, PALETTE, strict=False)
    ]
    if others := codes[len(named) :]:
        traces.append(
            Trace("Other", _added([figures.causes[c] for c in others]), PALETTE[-1], ",".join(others))
        )
    return traces or [Trace("Failures by cause", figures.series["failed"])]


def _added(series: Sequence[Values]) -> Values:
    return [sum(filter(None, values)) for values in zip(*series, strict=True)]


def _columns(charts: Sequence[Chart]) -> dict[str, Values]:
    columns: dict[str, Values] = {}
    for chart in charts:
        title = f"{chart.title} in seconds" if chart.unit == "seconds" else chart.title
        columns |= {title if t.name == chart.title else f"{title}: {t.name}": t.values for t in chart.traces}
        if chart.before is not None:
            columns[f"{title}: period before"] = chart.before
    return columns
