"""Airflow's REST API. Nothing here needs Airflow itself to be installed."""

from functools import lru_cache

from feedgate.airflow_settings import AirflowSettings
from feedgate.services.airflow.allow_list import AllowedDag, AllowList
from feedgate.services.airflow.api import Api
from feedgate.services.airflow.client import Airflow
from feedgate.services.airflow.model import (
    INGEST_DAG,
    OUR_DAGS,
    OUR_PREFIX,
    OUR_TAG,
    REPORT_DAG,
    REPROCESS_DAG,
    TICK_DAG,
    Dag,
    DagPausedError,
    Health,
    Run,
    RunPage,
    RunState,
    is_ours,
)
from feedgate.services.airflow.version3 import Version3Api

__all__ = [
    "INGEST_DAG",
    "OUR_DAGS",
    "OUR_PREFIX",
    "OUR_TAG",
    "REPORT_DAG",
    "REPROCESS_DAG",
    "TICK_DAG",
    "Airflow",
    "AllowList",
    "AllowedDag",
    "Dag",
    "DagPausedError",
    "Health",
    "Run",
    "RunPage",
    "RunState",
    "connect",
    "connect_any",
    "is_ours",
]


def connect(settings: AirflowSettings) -> Airflow | None:
    """The Airflow that runs Feedgate's own DAGs. With None, that work is done in-process."""
    return connect_any(settings) if settings.has_own_dags else None


@lru_cache(maxsize=8)
def connect_any(settings: AirflowSettings) -> Airflow | None:
    """None when Airflow is off or not set. Makes no request; equal settings share a client and token."""
    api = _api(settings) if settings.enabled else None
    return (
        Airflow(api, AllowList(settings), settings.retry_seconds, settings.starting_marker) if api else None
    )


def _api(settings: AirflowSettings) -> Api | None:
    if settings.mwaa_environment:
        from feedgate.services.airflow.mwaa import MwaaApi

        return MwaaApi(settings.mwaa_environment, settings.mwaa_region, settings.version)
    if settings.url and settings.version == 2:
        from feedgate.services.airflow.version2 import Version2Api

        return Version2Api(settings.url, settings.username, settings.password)
    return Version3Api(settings.url, settings.username, settings.password) if settings.url else None
