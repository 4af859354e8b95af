"""The charts of DAG runs and of dispatches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from datetime import UTC, datetime
from functools import partial
from itertools import cycle
from typing import NamedTuple

import streamlit as st

from feedgate.actions.dispatch.queries import dispatches_since
from feedgate.actions.run_history import EndedRun, RunHistory, run_history
from feedgate.intake.faults import describe
from feedgate.monitoring.periods import DAY, Periods
from feedgate.monitoring.series import Statistic, Values, aggregated
from feedgate.services.airflow import RunState
from feedgate.ui import background, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.metrics.charts import Chart, Trace
from feedgate.ui.metrics.controls import View

_ASK_EVERY, _STALE, _PATIENCE = 10, 30, 0.2  # Seconds.
_DAG_COLOURS = ("#3b7be0", "#8a63d2", "#1596a6", "#c26aa0", "#b08a2e", "#8791a0")


class Bar(NamedTuple):
    label: str
    colour: states.Colour
    states: tuple[str, ...]


# By the name that a click on each puts in the URL.
RUN_BARS = {
    "runs_succeeded": Bar("Succeeded", "green", (RunState.SUCCESS,)),
    "runs_failed": Bar("Failed", "red", (RunState.FAILED,)),
}
DISPATCH_BARS = {
    "dispatches_succeeded": Bar("Succeeded", "green", ("succeeded",)),
    "dispatches_failed": Bar("Failed or refused", "red", ("failed", "refused")),
    "dispatches_under_way": Bar("Under way", "blue", ("waiting", "sent", "running")),
    "dispatches_not_sent": Bar("Not sent", "gray", ("cancelled", "not_sent")),
}


def pipeline_charts(desk: Desk, view: View) -> Iterator[Chart]:
    periods = view.asked.periods
    before = periods.before() if view.compares else None
    start = (before or periods).edges[0]
    found = dispatches_since(*desk, datetime.fromtimestamp(start, UTC))
    dispatches = [d for d in found if not view.asked.feeds or d.feed in view.asked.feeds]
    traces = [
        Trace(
            bar.label,
            _counts([d.at.timestamp() for d in dispatches if d.state in bar.states], periods),
            states.HEX[bar.colour],
            name,
        )
        for name, bar in DISPATCH_BARS.items()
    ]
    earlier = _counts([d.at.timestamp() for d in dispatches], before) if before else None
    yield Chart(
        "Dispatches", "count", traces, "By when each was made, and how it stands now.", True, before=earlier
    )
    yield from _run_charts(desk, view, start, before)


def _run_charts(desk: Desk, view: View, start: float, before: Periods | None) -> Iterator[Chart]:
    periods, statistic = view.asked.periods, view.asked.statistic or "Maximum"
    history, why = _history(desk, start // DAY * DAY, periods.edges[-1] // DAY * DAY + DAY - 1)

    def values(runs: Sequence[EndedRun], over: Periods, of: Statistic | None) -> Values:
        points = [(run.at, run.seconds or 0) for run in runs if not of or run.seconds is not None]
        pairs = zip(over.edges, aggregated(points, over, of), strict=False)
        return [value if edge >= history.known_from else None for edge, value in pairs]

    about, runs = (
        "Of every DAG on the Runs page but the one that runs each minute, whichever feeds they handled.",
        history.runs,
    )
    if runs and history.known_from > start:
        about += " Older runs are still being read from Airflow."
    outcomes = [
        Trace(
            bar.label,
            values([run for run in runs if run.succeeded == (RunState.SUCCESS in bar.states)], periods, None),
            states.HEX[bar.colour],
            name,
        )
        for name, bar in RUN_BARS.items()
    ]
    earlier = values(runs, before, None) if before else None
    yield Chart("DAG runs", "count", outcomes, about, as_bars=True, before=earlier, when_empty=why)
    title = "Run duration"
    lengths = [
        Trace(dag, values([run for run in runs if run.dag_id == dag], periods, statistic), colour)
        for dag, colour in zip(sorted({run.dag_id for run in runs}), cycle(_DAG_COLOURS))
    ]
    yield Chart(
        title,
        "seconds",
        lengths or [Trace(title, [None] * len(periods))],
        f"{about} The alarm watches Feedgate's own.",
        threshold=desk.workspace.settings.alarms.run_minutes * 60,
        before=values(runs, before, statistic) if before else None,
        when_empty=why,
        statistic=statistic,
    )


def _history(desk: Desk, start: float, end: float) -> tuple[RunHistory, str]:
    """With what to say if there is nothing to draw. A slow Airflow does not hold up the page."""
    nothing = RunHistory([], float("inf"), 0)
    ask = partial(run_history, *desk, start, end)
    key = desk, "run history", start, end
    answer = background.latest(key, ask, _ASK_EVERY)
    if not wait([answer], _PATIENCE).done:
        _redraw_when_done(answer)
        return nothing, "Asking Airflow…"
    try:
        history = answer.result()
    except Exception as error:
        return nothing, describe(error)
    if history and (
        history.known_from > start or desk.workspace.now().timestamp() - history.read_at > _STALE
    ):
        background.forget(key)
        _redraw_when_done(background.latest(key, ask, _ASK_EVERY))
    return history or nothing, "No run in this range" if history else "Airflow is not set up"


@st.fragment(run_every=1)
def _redraw_when_done(answer: Future[RunHistory | None]) -> None:
    if answer.done():
        url.redraw()


def _counts(times: Sequence[float], periods: Periods) -> Values:
    return aggregated(((at, 1) for at in times), periods, None)
