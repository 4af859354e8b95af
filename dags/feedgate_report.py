"""Writes a CSV file to `reports/` in the store, with one line for each delivery."""

from airflow.sdk import Param, dag, task

from feedgate.orchestration.defaults import dag_options
from feedgate.services.airflow import REPORT_DAG


@dag(
    REPORT_DAG,
    description="Feedgate: write a report of deliveries",
    doc_md=__doc__,
    schedule=None,
    params={
        "feeds": Param("*", "A feed's name, or a pattern such as crm.*", type="string", minLength=1),
        "days": Param(7, "How many days back", type="integer", minimum=1, maximum=3660),
        "only_failed": Param(False, "Only files that still wait for a decision", type="boolean"),
    },
    **dag_options(retries=3),
)
def reporting() -> None:
    @task
    def write_report() -> str:
        from feedgate.orchestration import tasks

        return tasks.write_report()

    write_report()


reporting()
