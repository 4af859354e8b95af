"""Judges failed files again. The dashboard starts it, with the steward's request as its `conf`."""

from airflow.sdk import dag, task

from feedgate.orchestration.defaults import dag_options
from feedgate.orchestration.feed_assets import FEED_NEWS
from feedgate.services.airflow import REPROCESS_DAG


@dag(
    REPROCESS_DAG,
    description="Feedgate: judge failed files again",
    doc_md=__doc__,
    schedule=None,
    max_active_runs=16,
    **dag_options(retries=3),
)
def reprocessing() -> None:
    @task(outlets=[FEED_NEWS])
    def reprocess() -> None:
        from feedgate.orchestration import tasks

        tasks.reprocess()

    reprocess()


reprocessing()
