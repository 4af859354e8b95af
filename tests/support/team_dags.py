"""A team's own DAGs. Tests copy this file into the DAG folder of a real Airflow 2 or 3."""

import time

try:
    from airflow.sdk import DAG, Param, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task
    from airflow.models.param import Param

PARAMS = {
    "region": Param("north", type="string", enum=["north", "south"]),
    "failures": Param(0, type="integer", minimum=0, description="How many tries fail"),
    "seconds": Param(0, type="number", description="How long the first try takes"),
}

with DAG("team_export", schedule=None, params=PARAMS, description="Exports a region", max_active_runs=32):

    @task
    def export(params=None, ti=None):
        time.sleep(params["seconds"] if ti.try_number == 1 else 0)
        if ti.try_number <= params["failures"]:
            raise ValueError("the warehouse is closed")
        return {"file": f"export_{params['region']}.csv"}

    export()

with DAG("team_paused", schedule=None, is_paused_upon_creation=True):
    task(lambda: None, task_id="nothing")()
