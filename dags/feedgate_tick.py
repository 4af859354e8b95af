"""Does Feedgate's periodic work, each minute."""

from airflow.sdk import CronTriggerTimetable, dag, task

from feedgate.orchestration.defaults import dag_options
from feedgate.orchestration.feed_assets import FEED_NEWS
from feedgate.services.airflow import TICK_DAG


@dag(
    TICK_DAG,
    description="Feedgate: periodic work",
    doc_md=__doc__,
    schedule=CronTriggerTimetable("* * * * *", timezone="UTC"),
    max_active_runs=1,
    **dag_options(retries=1),  # The next tick is a retry too; this one covers a restart of Airflow.
)
def ticking() -> None:
    @task
    def tick() -> None:
        from feedgate.orchestration import tasks

        tasks.run_tick()

    @task(outlets=[FEED_NEWS])
    def announce() -> None:  # Apart from the tick, because a task that fails updates no asset.
        from feedgate.orchestration import load_tasks

        load_tasks.announce_leftovers()

    tick()
    announce()


ticking()
