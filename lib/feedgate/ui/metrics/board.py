"""The ledger's charts, one screen of them at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import streamlit as st

from feedgate.actions import alerts, metrics
from feedgate.core.words import readable_duration, readable_size
from feedgate.monitoring import alarms
from feedgate.monitoring.series import MEASURES, Figures, Values
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.charts import PALETTE, Chart, Trace, Unit, show_chart, titled
from feedgate.ui.metrics.controls import PERIOD_WORDS, View, ask_view
from feedgate.ui.metrics.download import download_button
from feedgate.ui.metrics.pipeline import pipeline_charts
from feedgate.ui.text import plain

_OUTCOMES = {"processed": "passed", "failed": "failed", "duplicate": "duplicate"}
# A label, the figure's name, its words, and whether more of it is good.
_Tile = tuple[str, str, Callable[[float], str], Literal["normal", "inverse", "off"]]
_FILE_TILES: list[_Tile] = [
    ("Passed", "processed", "{:,.0f}".format, "off"),
    ("Failed", "failed", "{:,.0f}".format, "inverse"),
    ("Duplicates", "duplicate", "{:,.0f}".format, "off"),
    ("Success rate", "success_rate", "{:.1%}".format, "normal"),
    ("Rows", "rows", "{:,.0f}".format, "off"),
    ("Bytes", "bytes", readable_size, "off"),
]
_TIMING_TILES: list[_Tile] = [
    ("Time to pass", "time_to_processed", readable_duration, "inverse"),
    ("Time in failed", "time_held", readable_duration, "inverse"),
]


def show_board(desk: Desk, topic: str) -> None:
    if metrics.first_arrival(*desk) is None:
        with parts.empty_state("monitoring", "Nothing to chart yet", "Figures appear with the first file."):
            url.link("files", "Go to Files", ":material/folder_open:")
        return
    view, toolbar = ask_view(desk)
    with feedback.explained("The state of the alarms"):  # The charts do not need the store.
        _show_alarms(desk)
    periods, charts = view.asked.periods, list(TOPICS[topic](desk, view))
    starts = periods.starts
    # Those with legends come first, and need the width.
    for some, narrowest in ((charts[:2], 400), (charts[2:], 260 if len(charts) > 4 else 400)):
        with st.grid(len(some), min_column_width=narrowest):
            for chart in some:
                show_chart(chart, starts, periods.seconds)
    marks = " :violet[▼] is a schema change." * any(chart.changes for chart in charts)
    each = f"Each bar or point is {PERIOD_WORDS[periods.seconds]}, in {plain(periods.zone)}."
    st.caption(f"{each} Click a bar to see what is behind it.{marks}")
    with toolbar:
        download_button(
            f"feedgate-{topic.lower()}", {"Period start": [s.isoformat() for s in starts], **_columns(charts)}
        )


def _show_alarms(desk: Desk) -> None:
    raised = [name for name, alarm in alerts.alarm_states(*desk).items() if alarm.state == "alarm"]
    if raised:
        st.markdown(" &ensp; ".join(f"{states.badge('alarm')} {alarms.TITLES[name]}" for name in raised))


def _figures(desk: Desk, view: View) -> tuple[Figures, Figures | None]:
    """Of the range, and of the one before if they are compared."""
    earlier = replace(view.asked, periods=view.asked.periods.before())
    return metrics.figures(*desk, view.asked), metrics.figures(*desk, earlier) if view.compares else None


def _show_totals(view: View, now: Figures, before: Figures | None, tiles: Sequence[_Tile]) -> None:
    with st.container(horizontal=True):
        for label, name, words, colour in tiles:
            statistic = (
                (view.asked.statistic or MEASURES[name].usual)
                if name in MEASURES and MEASURES[name].value
                else "Sum"
            )
            value, earlier = now.totals[name], before.totals[name] if before else None
            change = None if value is None or earlier is None else value - earlier
            delta = (
                f"{'-' if change < 0 else '+'}{words(abs(change))}"
                if change and words(abs(change)) != words(0)
                else None
            )
            st.metric(
                titled(label, statistic),
                "–" if value is None else words(value),
                delta,
                delta_color=colour,
            )


def _single(
    view: View,
    now: Figures,
    before: Figures | None,
    title: str,
    unit: Unit,
    name: str,
    about: str,
    **options: Any,
) -> Chart:
    if name in MEASURES:
        options["statistic"] = view.asked.statistic or MEASURES[name].usual
    trace = Trace(title, now.series[name], behind=name if name in MEASURES else None)
    return Chart(title, unit, [trace], about, before=before.series[name] if before else None, **options)


def _file_charts(desk: Desk, view: View) -> Iterator[Chart]:
    now, before = _figures(desk, view)
    _show_totals(view, now, before, _FILE_TILES)
    limits, changes = (
        alarms.thresholds(desk.workspace.settings.alarms),
        metrics.schema_changes(*desk, view.asked),
    )
    single = partial(_single, view, now, before)
    outcomes = [
        Trace(states.LOOKS[state].label, now.series[name], states.HEX[states.LOOKS[state].colour], name)
        for name, state in _OUTCOMES.items()
    ]
    earlier = _added([before.series[name] for name in _OUTCOMES]) if before else None
    about = "Passed: when a file passed, also after a failure. Failed and duplicate: at its first verdict."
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


def _timing_charts(desk: Desk, view: View) -> Iterator[Chart]:
    now, before = _figures(desk, view)
    _show_totals(view, now, before, _TIMING_TILES)
    limits, single = alarms.thresholds(desk.workspace.settings.alarms), partial(_single, view, now, before)
    yield single(
        "Time to pass",
        "seconds",
        "time_to_processed",
        "From landing to processed/, with any time spent in failed/.",
    )
    yield single(
        "Backlog",
        "count",
        "backlog",
        "The most files that waited in incoming/, counted each minute.",
        as_bars=True,
    )
    about = "The longest that a file had waited in incoming/."
    yield single("Oldest waiting file", "seconds", "oldest_waiting", about, threshold=limits["backlog_age"])
    about = "From a failure until the file passed, was corrected or was dismissed. Shown when that happened."
    yield single("Time in failed", "seconds", "time_held", about, as_bars=True)


TOPICS = {"Files": _file_charts, "Timing": _timing_charts, "Pipeline": pipeline_charts}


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
        title = chart.exact_title + " in seconds" * (chart.unit == "seconds")
        columns |= {title if t.name == chart.title else f"{title}: {t.name}": t.values for t in chart.traces}
        if chart.before is not None:
            columns[f"{title}: period before"] = chart.before
    return columns
