"""What our DAGs have in common. Airflow parses DAG files constantly, so this imports none of the work."""

from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Context

from feedgate.orchestration.feed_assets import clear_announced
from feedgate.services.airflow import OUR_TAG
from feedgate.services.airflow.model import version_tag


def dag_options(*, retries: int) -> dict[str, Any]:
    return {
        "start_date": datetime(2025, 1, 1, tzinfo=UTC),
        "catchup": False,
        "tags": [OUR_TAG, version_tag()],
        "default_args": {
            "owner": "feedgate",
            "retries": retries,
            "retry_delay": timedelta(seconds=10),
            "retry_exponential_backoff": 2.0,
            "max_retry_delay": timedelta(minutes=5),
            "on_failure_callback": _record_failure,
            "on_success_callback": clear_announced,
        },
    }


def _record_failure(context: Context) -> None:
    from feedgate.orchestration.tasks import record_failure

    record_failure(context)
