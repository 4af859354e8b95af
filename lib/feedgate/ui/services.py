"""The state of Airflow and the store."""

import streamlit as st

from feedgate.services.airflow import Health, connect
from feedgate.settings import AirflowSettings
from feedgate.ui import states
from feedgate.ui.desk import Desk, current_desk, deployment
from feedgate.ui.text import plain

_ASK_EVERY = 5


def show_services(desk: Desk) -> None:
    st.header("Services", anchor=False)
    with st.container(border=True, gap="xsmall"):
        error = deployment()[1].error
        _show("failed" if error else "healthy", "Store", str(error or desk.workspace.store.url()))
        _show_airflow()


@st.fragment(run_every=_ASK_EVERY, parallel=True)
def _show_airflow() -> None:
    health = _health(current_desk().workspace.settings.airflow)
    if health is None:
        message = (
            "Not set up. Buttons run their work here, and feedgate up or feedgate ingest --watch takes new "
            "files. To use Airflow, set airflow.url."
        )
        _show("no_files", "Airflow", message)
    else:
        _show(
            "healthy" if health.ok else "waiting" if health.starting else "failed", "Airflow", health.message
        )


@st.cache_resource(ttl=_ASK_EVERY - 1, show_spinner=False, hash_funcs={AirflowSettings: hash})
def _health(settings: AirflowSettings) -> Health | None:
    airflow = connect(settings)
    return airflow.health() if airflow else None


def _show(state: str, name: str, message: str) -> None:
    st.markdown(f"{states.icon(state)} **{name}**  \n:gray[{plain(message)}]")
