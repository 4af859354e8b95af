"""The allowed DAGs, and their runs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import streamlit as st

from feedgate.actions.runs import browsing, handlers
from feedgate.actions.runs.access import airflow_of, may_run
from feedgate.actions.runs.browsing import DagView
from feedgate.core.errors import FeedgateError
from feedgate.core.words import counted
from feedgate.services.airflow import INGEST_DAG, REPROCESS_DAG, TICK_DAG, Run, RunPage, RunState
from feedgate.services.airflow.model import BrokenFile
from feedgate.ui import feedback, parts, states, url
from feedgate.ui.card import card
from feedgate.ui.desk import Desk
from feedgate.ui.live import redraw_when_changed
from feedgate.ui.runs import controls
from feedgate.ui.runs.handovers import show_failing_handovers
from feedgate.ui.runs.starting import start_dialog
from feedgate.ui.runs.table import show_run_table
from feedgate.ui.runs.words import about, look_of, title_of
from feedgate.ui.text import plain

_DAGS_A_PAGE, _RUNS_A_PAGE = 5, 50
_LOOK_EVERY = 3.0
_WIDTHS = (8, 6, 4)
_FILTERS = {
    "All": (),
    "Live": (RunState.QUEUED, RunState.RUNNING),
    "Failed": (RunState.FAILED,),
    "Succeeded": (RunState.SUCCESS,),
}


def show_runs(desk: Desk) -> None:
    health = airflow_of(desk.workspace).server_health()
    if health.starting:
        st.info(plain(health.message), icon="spinner")
    elif not health.ok:
        st.error(plain(health.message), icon=":material/error:")
    try:
        views = browsing.dags(*desk)
    except FeedgateError as error:
        if health.ok:
            feedback.show_error(error)
        st.caption("New files wait safely in incoming/ meanwhile. This page comes back by itself.")
        redraw_when_changed(None, lambda desk: browsing.dags(*desk), _LOOK_EVERY)
        return
    if not views:
        st.info("No DAG is allowed for you yet. An admin names them in the setting airflow.dags.")
        return
    st.caption("Airflow does the work, in jobs that it calls DAGs. Each time that one starts is a run.")
    troubles = st.container(gap="xsmall")
    with parts.paged(views, _DAGS_A_PAGE, "DAGs") as shown:
        rows = st.container(border=True, gap="xsmall")
    with ThreadPoolExecutor() as pool:
        recent = pool.submit(browsing.recent_runs, *desk, [view.dag.dag_id for view in shown])
        broken = pool.submit(browsing.broken_files, *desk, views)
        failing = pool.submit(handlers.failing_handovers, *desk)
        with feedback.explained():
            _show_list(desk, views)
    with rows, feedback.explained():
        for view in shown:
            _show_dag(desk, view, recent.result()[view.dag.dag_id].runs)
    with troubles:
        with feedback.explained():
            _show_broken(broken.result())
        show_failing_handovers(desk, failing.result())


def _show_broken(files: Sequence[BrokenFile]) -> None:
    for broken in files:
        facts = "Its DAGs cannot run until whoever maintains the file mends it"
        with card("fault", f"Airflow cannot read {broken.file}", facts, broken.error):
            st.popover("Details").code(broken.trace, language=None, wrap_lines=True)


def _show_dag(desk: Desk, view: DagView, recent: Sequence[Run]) -> None:
    dag, name = view.dag, view.allowed.name
    row = st.container(horizontal=True, vertical_alignment="center", wrap=False)
    title, schedule, outcomes = row.container().columns(_WIDTHS, vertical_alignment="center")
    state = (
        f" &nbsp;{states.badge('fault' if dag.defect else 'paused')}" if dag.defect or dag.is_paused else ""
    )
    title.markdown(f"**{plain(title_of(view))}**{state}  \n:small[:gray[{plain(dag.defect or about(view))}]]")
    if not dag.defect:
        due = (
            f"  \n:small[:gray[Next: {desk.when(dag.next_run)}]]"
            if dag.next_run and not dag.is_paused
            else ""
        )
        schedule.markdown(plain(_schedule_words(view)) + due)
    failed = sum(run.state == RunState.FAILED for run in recent)
    tally = (
        f"{failed} of the last {len(recent)} failed"
        if failed
        else "No recent failure"
        if recent
        else "No run yet"
    )
    icons = "".join(states.icon(look_of(run.state)) for run in reversed(recent))
    outcomes.markdown("  \n".join(filter(None, (icons, f":small[:gray[{tally}]]"))))
    with row.container(horizontal=True, horizontal_alignment="right", gap="xsmall", width=135, wrap=False):
        if dag.dag_id != REPROCESS_DAG:
            is_barred = bool(dag.defect) or not may_run(desk.actor, view.allowed)
            st.button("Start", key=f"start {name}", on_click=start_dialog, args=(view,), disabled=is_barred)
        controls.pause_button(desk, view)


def _schedule_words(view: DagView) -> str:
    ours = {INGEST_DAG: "When files land", REPROCESS_DAG: "From the Files page"}
    words = ours.get(view.dag.dag_id) or view.dag.schedule or ""
    if words.startswith("Triggered by"):
        return "On new data"
    return "On request" if not words or words.startswith("Never") else words


def _show_list(desk: Desk, views: Sequence[DagView]) -> None:
    allowed = {view.dag.dag_id: view.allowed for view in views}
    names = {view.dag.dag_id: title_of(view) for view in views}
    bar = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
    with bar:
        resets = ("page",)
        wanted = st.segmented_control(
            "State",
            _FILTERS,
            format_func=lambda name: "Under way" if name == "Live" else name,
            required=True,
            size="large",
            label_visibility="collapsed",
            **url.bound("state", _FILTERS, "All", resets),
        )
        only = parts.filter_box("DAG", "of", list(allowed), names.__getitem__, 200, resets)
    # The tick runs each minute, and would bury the rest.
    dag_ids = [only] if only else [each for each in allowed if each != TICK_DAG or wanted == "Failed"]
    asked = st.query_params.get("page", "")
    number = max(1, int(asked)) if asked.isdecimal() and len(asked) < 8 else 1

    def ask(desk: Desk) -> RunPage:
        return browsing.runs(*desk, dag_ids, _FILTERS[wanted], _RUNS_A_PAGE, (number - 1) * _RUNS_A_PAGE)

    page = ask(desk)
    chosen = show_run_table(desk, page.runs, names, _open, choosable=True) if page.runs else []
    if not page.runs:
        parts.empty_state("play_circle", "No run matches", "Start one above, or choose another state.")
    with bar:
        st.caption(counted(page.total, "run"))
        _show_buttons([run for run in chosen if may_run(desk.actor, allowed[run.dag_id])])
    if (pages := max(-(-page.total // _RUNS_A_PAGE), number)) > 1:
        st.session_state["runs page"] = number
        st.pagination(
            pages, key="runs page", on_change=lambda: url.go(page=str(st.session_state["runs page"]))
        )
    redraw_when_changed(page, ask, _LOOK_EVERY)


def _open(run: Run) -> None:
    url.go(dag=run.dag_id, id=run.run_id)


def _show_buttons(chosen: Sequence[Run]) -> None:
    failed = [run for run in chosen if run.state == RunState.FAILED]
    live = [run for run in chosen if not run.finished]
    for verb, runs, action, hint in (
        ("Retry", failed, controls.retry, "Tick failed runs in the table. Their failed tasks run again."),
        ("Cancel", live, controls.cancel_dialog, "Tick runs that are under way in the table."),
    ):
        label = f"{verb} {counted(len(runs), 'run')}" if runs else verb
        st.button(label, key=f"{verb} chosen", on_click=action, args=(runs,), disabled=not runs, help=hint)
