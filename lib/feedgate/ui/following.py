"""Starts a reprocessing run, and follows it to its result for each file."""

import time
from collections import Counter
from collections.abc import Sequence

import streamlit as st

from feedgate.actions.dispatch.channel import send_in_background
from feedgate.actions.reprocess import Target
from feedgate.actions.reprocess_runs import Progress, follow, request_reprocess
from feedgate.core.errors import FeedgateError
from feedgate.core.words import counted
from feedgate.services.airflow import REPROCESS_DAG, RunState
from feedgate.store.layout import path_of
from feedgate.ui import feedback, states, url
from feedgate.ui.desk import Desk, current_desk
from feedgate.ui.tables import show_records, text_column
from feedgate.ui.text import plain

_DOUBLE_CLICK_SECONDS = 1.5
_OUTCOMES = {
    "passed": "passed",
    "duplicate": "duplicate",
    "failed": "failed again",
    "fault": "could not run",
    "skipped": "skipped",
}


def start_reprocessing(desk: Desk, targets: Sequence[Target]) -> None:
    # A quick run can end between the two clicks of a double click, and the second would then be a new request.
    ids, (last_ids, last_at) = {t.id for t in targets}, st.session_state.get("last request", (None, 0.0))
    if targets and (ids != last_ids or time.monotonic() - last_at > _DOUBLE_CLICK_SECONDS):
        url.go(run=request_reprocess(*desk, targets))
        st.session_state["last request"] = ids, time.monotonic()


def release(desk: Desk, targets: Sequence[Target]) -> None:
    """After a decision has been saved: it stands, even if the run cannot start."""
    st.session_state.pop("last request", None)
    if not targets:  # Otherwise the run sends it, once the file is where the dispatch will say.
        send_in_background(desk.workspace)
    try:
        start_reprocessing(desk, targets)
    except FeedgateError as error:
        feedback.announce(f"The decision is saved, but its files still need reprocessing. {error}", "error")


reprocess_now = feedback.callback(start_reprocessing)


def show_followed_run() -> None:
    if run_id := st.query_params.get("run"):
        progress = st.session_state.get(f"ended {run_id}")
        if progress:
            _show(progress)
        else:
            _follow(run_id)


@st.fragment(run_every=0.7)
def _follow(run_id: str) -> None:
    try:
        progress = follow(*current_desk(), run_id)
    except FeedgateError as error:
        with st.container(horizontal=True, vertical_alignment="center"):
            feedback.show_error(error)
            _close_button()
        return
    if progress.finished:
        st.session_state[f"ended {run_id}"] = progress
        url.redraw()
    _show(progress)


def _close_button() -> None:
    if st.button("Close", key="close run", type="tertiary", icon=":material/close:"):
        url.go(run=None)
        st.rerun()


def _show(progress: Progress) -> None:
    results = [result for _, result in progress.files if result]
    total, counts = len(progress.files), Counter[str](result.outcome for result in results)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            if progress.finished:
                tally = (
                    f"{states.icon(o)} {counts[o]:,} {words}" for o, words in _OUTCOMES.items() if counts[o]
                )
                st.markdown(
                    f"**Reprocessed {counted(total, 'file')}** &emsp; {' &emsp; '.join(tally)}",
                    width="stretch",
                )
            else:
                doing = "Queued in Airflow" if progress.state == RunState.QUEUED else "Reprocessing"
                st.progress(len(results) / total, f"{doing}: {len(results):,} of {counted(total, 'file')}")
            _close_button()
        if progress.state == RunState.FAILED:
            cause = progress.error or next((r.message for r in results if r.outcome == "fault"), "")
            st.warning(
                plain(cause or "The run failed in Airflow, and the files stay as they were. Try again.")
            )
        if progress.finished and total == 1 and results:
            st.text(f"{results[0].key}: {results[0].message or counted(results[0].row_count, 'row')}")
        elif progress.finished and results:
            show_records(
                "run results",
                [result.id for result in results],
                {
                    "Result": [states.state_cell(result.outcome) for result in results],
                    "File": [path_of(result.key) for result in results],
                    "Detail": [result.message or counted(result.row_count, "row") for result in results],
                },
                "The result for each reprocessed file",
                lambda file_id: url.open_page("files", file=file_id),
                {"Result": states.state_column("Result", pinned=True), "Detail": text_column(200)},
                most_rows=5,
            )
        if progress.in_airflow:
            url.link("runs", "Open the run", ":material/play_circle:", dag=REPROCESS_DAG, id=progress.run_id)
