"""A team's own Airflow, which has the one-file DAG's variable and connection, and none of our settings."""

import json
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

from feedgate.core.installation import app_folder
from feedgate.cli.launcher.local_airflow import LocalAirflow
from feedgate.cli.launcher.processes import Processes
from feedgate.services.airflow import INGEST_DAG, connect
from tests.support.airflow_rest import AirflowRest
from tests.support.deliveries import deliver, wait_until_in
from tests.support.product import running_product
from tests.support.servers import free_ports, new_bucket
from tests.support.waiting import wait_for

THEIR_DAG = f"from airflow.sdk import DAG\ndag = DAG({INGEST_DAG!r})\n"


@contextmanager
def team_airflow(home, dags):
    airflow = LocalAirflow(home, free_ports(1)[0])
    keyless = {name: value for name, value in os.environ.items() if "_ACCESS_KEY" not in name}
    theirs = {
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "2",
        "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
        "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    }
    with (home / "lock").open("w") as lock:
        processes = Processes(home, lock.fileno(), print)
        try:
            processes.start(migration := airflow.migration(keyless))
            wait_for(lambda: processes.tend() or not processes.is_running(migration), "the migration")
            for component in airflow.components(keyless):
                processes.start(replace(component, environment={**component.environment, **theirs}))
            yield airflow.settings
        finally:
            processes.stop()


def test_feedgate_takes_over_from_the_one_file_dag(tmp_path, seaweedfs):
    dags, bucket = tmp_path / "dags", new_bucket(seaweedfs)
    dags.mkdir()
    (dags / "theirs.py").write_text(THEIR_DAG)
    with team_airflow(tmp_path, dags) as settings:
        airflow = connect(settings)
        wait_for(
            lambda: "is not Feedgate's" in airflow.health().message, "their DAG to be noticed", interval=1
        )

        rest = AirflowRest(settings)
        rest.send("POST", "/variables", {"key": "AWS_S3_BUCKET", "value": bucket})
        keys = {"login": os.environ["AWS_ACCESS_KEY_ID"], "password": os.environ["AWS_SECRET_ACCESS_KEY"]}
        extra = json.dumps({"endpoint_url": seaweedfs})
        rest.send(
            "POST",
            "/connections",
            {"connection_id": "aws_default", "conn_type": "aws", "extra": extra, **keys},
        )
        (dags / "theirs.py").unlink()
        shutil.copytree(app_folder() / "dags", dags, dirs_exist_ok=True)
        wait_for(lambda: airflow.health().ok, "our DAGs to be noticed", interval=1)

        variables = {
            "FEEDGATE_AIRFLOW__URL": settings.url,
            "FEEDGATE_AIRFLOW__USERNAME": settings.username,
            "FEEDGATE_AIRFLOW__PASSWORD": settings.password.get_secret_value(),
        }
        with running_product(
            tmp_path / "up", f"s3://{bucket}", endpoint=seaweedfs, variables=variables
        ) as product:
            assert f"{settings.url}: Airflow is running" in product.output
            assert not (product.home / "airflow").exists()

            def is_judged_by_a_watchers_run(day):
                deliver(product.workspace, f"crm_orders_202601{day}.csv")
                delivery = wait_until_in(product.workspace, "processed", f"crm_orders_202601{day}.csv")
                return delivery.last.by.run.startswith("asset_triggered")

            assert any(map(is_judged_by_a_watchers_run, (15, 16, 17)))  # Sweeps may take the first ones.
