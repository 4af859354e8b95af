"""The buttons that change something in Airflow."""

from collections.abc import Sequence

import streamlit as st

from feedgate.actions.runs import control
from feedgate.actions.runs.access import may_run
from feedgate.actions.runs.browsing import DagView
from feedgate.core.errors import FeedgateError
from feedgate.core.words import counted
from feedgate.services.airflow import OUR_DAGS, Run
from feedgate.ui import feedback
from feedgate.ui.desk import Desk
from feedgate.ui.runs.words import title_of
from feedgate.ui.text import plain


@feedback.callback
def retry(desk: Desk, runs: Sequence[Run]) -> None:
    """One run's refusal stops no other."""
    retried, faults = 0, []
    for run in runs:
        try:
            retried += control.retry(*desk, run.dag_id, run.run_id)
        except FeedgateError as error:
            faults.append(error)
            if error.retryable:
                break
    if retried:
        feedback.announce(f"Retrying {counted(retried, 'run')}.")
    if faults:
        feedback.announce(f"{counted(len(runs) - retried, 'run')} could not be retried. {faults[0]}", "error")
    st.session_state.pop("runs chosen", None)


@feedback.dialog("Cancel runs", "small")
def cancel_dialog(desk: Desk, runs: Sequence[Run]) -> None:
    st.markdown("Running tasks are stopped, and what they have done stays. A cancelled run can be retried.")
    if st.button(f"Cancel {counted(len(runs), 'run')}", type="primary", key="confirm cancel"):
        cancelled = sum(control.cancel(*desk, run.dag_id, run.run_id) for run in runs)
        st.session_state.pop("runs chosen", None)
        feedback.close_dialog(
            f"Cancelled {counted(cancelled, 'run')}." if cancelled else "It had already ended."
        )


@feedback.callback
def unpause(desk: Desk, name: str) -> None:
    control.set_paused(*desk, name, False)
    feedback.announce(f"Unpaused {name}.")


@feedback.dialog("Pause a DAG", "small")
def _pause_dialog(desk: Desk, view: DagView) -> None:
    st.markdown(f"No new run of **{plain(title_of(view))}** starts until someone unpauses it.")
    if view.dag.dag_id in OUR_DAGS:
        st.warning("Feedgate's own work waits meanwhile, for every feed.", icon=":material/warning:")
    if st.button("Pause", type="primary", key="confirm pause"):
        control.set_paused(*desk, view.allowed.name, True)
        feedback.close_dialog(f"Paused {view.allowed.name}.")


def pause_button(desk: Desk, view: DagView) -> None:
    is_paused, name = view.dag.is_paused, view.allowed.name
    st.button(
        "Unpause" if is_paused else "Pause",
        key=f"pause {name}",
        type="tertiary",
        on_click=(lambda: unpause(name)) if is_paused else lambda: _pause_dialog(view),
        disabled=bool(view.dag.defect) or not may_run(desk.actor, view.allowed),
        width=64,
    )
