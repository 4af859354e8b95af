"""What is Airflow doing? Start, follow, retry."""

import streamlit as st

from feedgate.services.airflow import connect_any
from feedgate.ui.frame import page
from feedgate.ui.runs import detail, listing

dag_id, run_id = st.query_params.get("dag"), st.query_params.get("id")
# A run's files come from the index, so its page follows that too.
with page("Runs", live=bool(run_id), titled=not (dag_id and run_id)) as desk:
    if connect_any(desk.workspace.settings.airflow) is None:
        st.info(
            "No Airflow is set up, so Feedgate does its work by itself and there are no runs to show. "
            "Set `airflow.url` to your team's Airflow, or start a local one with `feedgate up`.",
            icon=":material/link_off:",
        )
    elif dag_id and run_id:
        detail.show_run(desk, dag_id, run_id)
    else:
        listing.show_runs(desk)
