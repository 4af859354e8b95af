"""Judges the files in `incoming/`. A run starts when a file lands, every five minutes, and by hand.

Bad data goes to `failed/` and leaves the run green. A red run means a fault: its files stay where they are.
"""

from airflow.sdk import Asset, AssetOrTimeSchedule, AssetWatcher, CronTriggerTimetable, dag, task

from feedgate.orchestration.defaults import dag_options
from feedgate.orchestration.feed_assets import FEED_NEWS
from feedgate.orchestration.watcher import IncomingTrigger
from feedgate.services.airflow import INGEST_DAG

incoming = Asset("feedgate_incoming", watchers=[AssetWatcher("feedgate_watcher", IncomingTrigger())])
# The sweep is the net: an event that comes while the DAG is paused makes no run, even afterwards.
sweep = CronTriggerTimetable("*/5 * * * *", timezone="UTC")


@dag(
    INGEST_DAG,
    description="Feedgate: judge the files in incoming/",
    doc_md=__doc__,
    schedule=AssetOrTimeSchedule(assets=incoming, timetable=sweep, batch_asset_events=True),
    max_active_runs=16,  # Runs overlap, so that a huge file delays only its feed.
    **dag_options(retries=3),
)
def ingestion() -> None:
    @task(outlets=[FEED_NEWS])
    def judge_or_split() -> list[list[str]]:
        from feedgate.orchestration import tasks

        return tasks.judge_or_split()

    @task(outlets=[FEED_NEWS])
    def judge_group(feeds: list[str]) -> None:
        from feedgate.orchestration import tasks

        tasks.judge_group(feeds)

    judge_group.expand(feeds=judge_or_split())


ingestion()
