"""One run: how it stands, why it failed, what it gave and which files it handled."""

import json
from functools import partial
from pathlib import PurePosixPath

import plotly.graph_objects as go
import streamlit as st

from feedgate.actions.delivery_report import read_delivery_report, report_key
from feedgate.actions.runs import browsing
from feedgate.actions.runs.access import may_run
from feedgate.actions.runs.browsing import RunView
from feedgate.core.errors import FeedgateError
from feedgate.core.words import counted
from feedgate.services.airflow import INGEST_DAG, REPORT_DAG, REPROCESS_DAG, RunState
from feedgate.services.airflow.model import TaskRun
from feedgate.store.layout import path_of
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.desk import Desk
from feedgate.ui.live import redraw_when_changed
from feedgate.ui.runs import controls
from feedgate.ui.runs.words import look_of, took, why_started
from feedgate.ui.tables import show_records, text_column
from feedgate.ui.text import plain

_MOST_BARS = 60


def show_run(desk: Desk, dag_id: str, run_id: str) -> None:
    def ask(desk: Desk) -> RunView:
        return browsing.run_view(*desk, dag_id, run_id)

    parts.back_button("All runs", "dag", "id")
    try:
        view = ask(desk)
    except FeedgateError as error:
        feedback.show_error(error)
        redraw_when_changed(None, ask, 5)
        return
    _show_heading(desk, view)
    left, right = st.columns([3, 2], gap="large")
    with left:
        with feedback.explained():
            _show_failure(desk, view)
        _show_timeline(desk, view)
    with right:
        _show_values(desk, view)
        st.caption(plain(f"In Airflow: {dag_id}, run {run_id}"))
    if dag_id in (INGEST_DAG, REPROCESS_DAG):
        _show_files(desk, view)
    redraw_when_changed(view, ask, 10 if view.run.finished else 1)


def _show_heading(desk: Desk, view: RunView) -> None:
    run, is_barred = view.run, not may_run(desk.actor, view.allowed)
    is_cancelled = view.cancelled_by and run.state == RunState.FAILED
    with parts.title_row(view.allowed.name):
        if run.state == RunState.FAILED:
            st.button(
                "Retry failed tasks",
                "retry run",
                type="primary",
                on_click=controls.retry,
                args=([run],),
                disabled=is_barred,
            )
        elif not run.finished:
            st.button(
                "Cancel", "cancel run", on_click=controls.cancel_dialog, args=([run],), disabled=is_barred
            )
    facts = (
        f"Started {desk.when(run.started_at)}"
        if run.started_at
        else run.due_at and f"Due {desk.when(run.due_at)}",
        f"by {view.started_by}" if view.started_by else why_started(run).lower(),
        run.seconds is not None and f"took {took(run.seconds)}",
        is_cancelled and f"cancelled by {view.cancelled_by}",
    )
    parts.facts_row(["cancelled" if is_cancelled else look_of(run.state)], *facts)


def _show_failure(desk: Desk, view: RunView) -> None:
    failed = {task.label: task for task in view.tasks if task.state in ("failed", "up_for_retry")}
    if not failed:
        return
    label = st.selectbox(f"{len(failed):,} tasks failed", failed) if len(failed) > 1 else next(iter(failed))
    log = browsing.task_log(*desk, view.run, failed[label])
    how = "failed, and will be tried again" if failed[label].state == "up_for_retry" else "failed"
    cause = log.error.partition(": ")[2] if log.error.startswith(("AirflowFail", "TaskFault")) else log.error
    st.error(
        f"**The task {plain(label)} {how}.** {plain(cause or 'Its log names no error.')}",
        icon=":material/error:",
    )
    if log.tail:
        st.expander("The end of its log, for an engineer").code(log.tail, language=None, wrap_lines=True)


def _show_timeline(desk: Desk, view: RunView) -> None:
    st.subheader("Tasks", anchor=False)
    if not view.tasks:
        st.caption("This run has no task yet.")
        return
    tasks = view.tasks
    if len(tasks) > _MOST_BARS:
        notable = {
            t.label for t in sorted(tasks, key=lambda t: t.state in ("success", "skipped"))[:_MOST_BARS]
        }
        st.caption(f"{_MOST_BARS} of {len(tasks):,} tasks. Those left out have mostly succeeded.")
        tasks = [task for task in tasks if task.label in notable]
    now = desk.workspace.now()
    zero = min((task.started_at for task in tasks if task.started_at), default=now)
    spans = [
        ((task.started_at or zero), (task.ended_at or now) if task.started_at else zero) for task in tasks
    ]
    chart = go.Figure(
        go.Bar(
            y=[_bar_label(task) for task in tasks],
            base=[(start - zero).total_seconds() for start, _ in spans],
            x=[max(0, (end - start).total_seconds()) for start, end in spans],
            orientation="h",
            width=0.5,
            marker_color=[states.HEX[states.LOOKS[look_of(task.state)].colour] for task in tasks],
            hoverinfo="y",
        )
    )
    chart.update_layout(
        height=70 + 44 * len(tasks),
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"title": "Seconds since the first task started", "rangemode": "tozero", "fixedrange": True},
        yaxis={"autorange": "reversed", "fixedrange": True},
    )
    st.plotly_chart(chart, key="timeline", config={"displayModeBar": False}, alt="When each task ran")


def _bar_label(task: TaskRun) -> str:
    """Airflow allows no markup in a task's id."""
    tries = counted(task.tries, "try", "tries") if task.tries > 1 else ""
    facts = (states.LOOKS[look_of(task.state)].label, took(task.seconds or None), tries)
    return f"<b>{task.label}</b><br>{', '.join(filter(None, facts))}"


def _show_values(desk: Desk, view: RunView) -> None:
    if view.result is not None or (view.allowed.result_task and not view.run.finished):
        st.subheader("Result", anchor=False)
        if view.result is None:
            st.caption("It comes when the run ends.")
        else:
            _show_value(view.result)
        if view.run.dag_id == REPORT_DAG and (key := report_key(desk.workspace, str(view.result))):
            st.download_button(
                "Download the report",
                partial(read_delivery_report, *desk, str(view.result)),
                PurePosixPath(key).name,
                "text/csv",
                type="primary",
                icon=":material/download:",
                on_click="ignore",
            )
    if view.run.conf and view.run.dag_id != REPROCESS_DAG:
        st.subheader("Started with", anchor=False)
        _show_value(view.run.conf)


def _show_value(value: object) -> None:
    if isinstance(value, dict) and not any(isinstance(each, dict | list) for each in value.values()):
        value = "\n".join(f"{name}: {each}" for name, each in value.items())
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    st.code(text, language=None, wrap_lines=True, height=300 if text.count("\n") > 12 else "content")


def _show_files(desk: Desk, view: RunView) -> None:
    files = browsing.files_of(*desk, view.run)
    st.subheader(f"Files ({len(files):,})", anchor=False)
    if not files:
        st.caption("This run judged no file." if view.run.finished else "It has judged no file yet.")
        return
    show_records(
        "run files",
        [delivery.id for delivery, _ in files],
        {
            "Verdict": [states.state_cell(attempt.outcome) for _, attempt in files],
            "File": [path_of(delivery.key) for delivery, _ in files],
            "Detail": [
                states.cause_title(a.cause) if a.cause else counted(d.row_count, "row") for d, a in files
            ],
        },
        "The files that this run judged",
        lambda file_id: url.open_page("files", file=file_id),
        {"Verdict": states.state_column("Verdict", pinned=True), "Detail": text_column(200)},
        most_rows=8,
    )
