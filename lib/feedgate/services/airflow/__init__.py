"""Airflow's REST API. Nothing here needs Airflow itself to be installed."""

from functools import lru_cache

from feedgate.services.airflow.client import Airflow
from feedgate.services.airflow.model import (
    INGEST_DAG,
    OUR_DAGS,
    OUR_TAG,
    REPROCESS_DAG,
    TICK_DAG,
    Health,
    Run,
    RunState,
)
from feedgate.services.airflow.version3 import Version3Api
from feedgate.settings import AirflowSettings

__all__ = [
    "INGEST_DAG",
    "OUR_DAGS",
    "OUR_TAG",
    "REPROCESS_DAG",
    "TICK_DAG",
    "Airflow",
    "Health",
    "Run",
    "RunState",
    "connect",
]


@lru_cache(maxsize=8)
def connect(settings: AirflowSettings) -> Airflow | None:
    """None when Airflow is off or has no URL. Makes no request; equal settings share a client and token."""
    if not (settings.enabled and settings.url):
        return None
    return Airflow(Version3Api(settings.url, settings.username, settings.password), settings.starting_marker)
