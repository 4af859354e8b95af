"""Builds the loads' DAGs from the settings. It imports none of the work."""

from typing import Any

from airflow.sdk import DAG, Asset, CronTriggerTimetable, task
from airflow.sdk.definitions.timetables.assets import AssetTriggeredTimetable

from feedgate.loading.catalog import table_loads
from feedgate.loading.dag_names import FEEDS_DUE_ASSET, LOAD_ALL_DAG, START_ASSET, stage_asset, stage_dag
from feedgate.loading.records import STAGES, Stage
from feedgate.orchestration.defaults import dag_options
from feedgate.orchestration.feed_assets import FEED_NEWS
from feedgate.settings import Settings

_PURPOSES: dict[Stage, str] = {
    "freeze": "take a fixed snapshot",
    "stage": "copy the snapshot to a staging table",
    "publish": "check the staging table, and publish it",
}


def load_dags(settings: Settings) -> list[DAG]:
    dags = [_start_dag(settings)]
    for table in (None, *table_loads(settings)):
        started_by = Asset(START_ASSET if table else FEEDS_DUE_ASSET)
        for stage in STAGES:
            marks = Asset(stage_asset(table, stage))
            dags.append(_stage_dag(table, stage, started_by, marks))
            started_by = marks
    return dags


def _start_dag(settings: Settings) -> DAG:
    cron = settings.loads.schedule
    with DAG(
        LOAD_ALL_DAG,
        description="Feedgate: start every table's load",
        schedule=CronTriggerTimetable(cron, timezone=settings.timezone.key) if cron else None,
        max_active_runs=1,
        **dag_options(retries=1),
    ) as dag:

        @task(outlets=[Asset(START_ASSET), Asset(FEEDS_DUE_ASSET)])
        def start() -> None:
            """Its assets are its work."""

        start()
    return dag


def _stage_dag(table: str | None, stage: Stage, started_by: Asset, marks: Asset) -> DAG:
    with DAG(
        stage_dag(table, stage),
        description=f"Feedgate, {table or 'feeds'}: {_PURPOSES[stage]}",
        schedule=AssetTriggeredTimetable(started_by, batch_asset_events=True),
        max_active_runs=1 if table else 4,  # The feeds' runs overlap, so that a huge one delays only itself.
        **dag_options(retries=3),
    ) as dag:
        outlets: list[Any] = [marks] if table else [marks, FEED_NEWS]

        # The load's own status tells Overview of a failure.
        @task(task_id=stage, outlets=outlets, on_failure_callback=None)
        def run_stage(name: str) -> None:
            from feedgate.orchestration import load_tasks

            load_tasks.run_stage(name, stage)

        @task
        def find_feeds() -> list[str]:
            from feedgate.orchestration import load_tasks

            return load_tasks.feeds_waiting_for(stage)

        if table:
            run_stage(table)
        else:
            run_stage.expand(name=find_feeds())
    return dag
