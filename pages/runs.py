"""What is Airflow doing? Start, follow, retry."""

import streamlit as st

from feedgate.services.airflow import connect_any
from feedgate.ui import parts
from feedgate.ui.frame import page
from feedgate.ui.runs import detail, listing

dag_id, run_id = st.query_params.get("dag"), st.query_params.get("id")
# A run's files come from the index, so its page follows that too.
with page("Runs", live=bool(run_id), titled=not (dag_id and run_id)) as desk:
    if connect_any(desk.workspace.settings.airflow) is None:
        parts.empty_state(
            "link_off",
            "No Airflow is set up",
            "Feedgate does its work by itself, so there are no runs to show. An admin can set `airflow.url` "
            "to your team's Airflow, or start a local one with `feedgate up`.",
        )
    elif dag_id and run_id:
        detail.show_run(desk, dag_id, run_id)
    else:
        listing.show_runs(desk)
