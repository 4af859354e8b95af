"""Times `feedgate up`, `feedgate trigger` and each DAG in the local Airflow, on short and long histories.

Run: python -m benchmarks.dags [--only STORE...]
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.commands import FEED, STORES, print_columns
from benchmarks.history import store_with
from feedgate.actions.reprocess import Target
from feedgate.actions.reprocess_runs import follow, request_reprocess
from feedgate.actions.runs import control
from feedgate.core.actor import SYSTEM
from feedgate.core.threads import side_by_side
from tests.support.airflow_rest import AirflowRest
from tests.support.desk import STEWARD, Desk
from tests.support.environment import make_environment_safe
from tests.support.product import FEEDGATE, Product, running_product
from tests.support.servers import new_bucket, s3_client, seaweedfs_server
from tests.support.waiting import wait_for

FOLDER, HEADER = FEED.replace(".", "/"), "sku,qty,price_0,sold_on\n"
KEY_SENSOR, DELIVERY_SENSOR, BREAKER = (
    "feedgate_sensor_marker",
    "downstream",
    "feedgate_breaker_example",
)
DOWNSTREAM = f"""
from airflow.sdk import DAG
from feedgate.orchestration.sensors import DeliverySensor

with DAG("{DELIVERY_SENSOR}"):
    DeliverySensor(task_id="wait", feed="{FEED}", data_date="2099-01-01", poke_interval=1)
"""


class Stopwatch(dict[str, float]):
    @contextmanager
    def timing(self, title: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self[title] = time.perf_counter() - started


def trigger(product: Product, *arguments: str) -> str:
    command = [*FEEDGATE, "trigger", *arguments, f"--store={product.store}"]
    return subprocess.check_output(command, cwd=product.home.parent, text=True)


def time_triggers(product: Product, watch: Stopwatch, deliveries: int) -> None:
    with watch.timing("trigger report"):
        started = trigger(product, "report").split()[-1]
    assert control.wait(product.workspace, SYSTEM, "feedgate_report", started).succeeded
    with watch.timing("trigger report --wait, whole history"):
        event = json.loads(trigger(product, "report", '--conf={"days": 3660}', "--wait", "--json"))
    assert Path(event["result"]).read_text().count("\n") > min(deliveries, 3660)
    with watch.timing("trigger tick --wait"):
        trigger(product, "tick", "--wait")


def time_deliveries(product: Product, watch: Stopwatch) -> None:
    desk, rest = Desk(product.settings), AirflowRest(product.airflow)
    run = deferred_run(rest, DELIVERY_SENSOR)
    with watch.timing("DeliverySensor, from landing"):
        with watch.timing("Ingestion, one file"):
            desk.land(f"{FOLDER}/2099-01-01.csv", f"{HEADER}K1,1,1.75,2026-01-15\n")
            wait_for(lambda: desk.store.stat(f"processed/{FOLDER}/2099-01-01.csv"), "it", interval=0.05)
        assert rest.finished_run(DELIVERY_SENSOR, run)["state"] == "success"
    with watch.timing("The breaker example, three tasks"):  # The history has failed files, so it may trip.
        run = control.trigger(product.workspace, SYSTEM, BREAKER, {"feed": FEED}).run.run_id
        rest.finished_run(BREAKER, run)

    with watch.timing("Ingestion, 400 files that fail"):
        for number in range(400):
            desk.land(f"{FOLDER}/2099-02-01_{number}.csv", f"{HEADER}K{number},1,1.75,2026-01-15\nK")
        wait_for(lambda: not desk.keys("incoming/"), "them to fail", interval=0.2, timeout=240)
    for count in (1, 400):
        targets = [Target.of(FEED, held) for held in desk.state(FEED).held()[-count:]]
        with watch.timing(f"Reprocessing, {count}"):
            run = request_reprocess(product.workspace, STEWARD, targets)
            wait_for(lambda run=run: follow(product.workspace, STEWARD, run).finished, "it", interval=0.2)
        assert all(result for _, result in follow(product.workspace, STEWARD, run).files)


def time_key_sensor(product: Product, watch: Stopwatch, endpoint: str, bucket: str, others: int) -> None:
    client, rest = s3_client(endpoint), AirflowRest(product.airflow)
    side_by_side(lambda n: client.put_object(Bucket=bucket, Key=f"exports/{n}.csv", Body=b""), range(others))
    run = deferred_run(rest, KEY_SENSOR)
    with watch.timing("A key sensor, from the key"):
        client.put_object(Bucket=bucket, Key="exports/z.done", Body=b"")
        assert rest.finished_run(KEY_SENSOR, run)["state"] == "success"


def deferred_run(rest: AirflowRest, dag_id: str) -> str:
    def is_deferred() -> bool:
        return any(task["state"] == "deferred" for task in rest.tasks(dag_id, run))

    run = "once"
    wait_for(lambda: rest.send("GET", f"/dags?dag_id_pattern={dag_id}")["dags"], dag_id, interval=1)
    rest.send("POST", f"/dags/{dag_id}/dagRuns", {"dag_run_id": run, "logical_date": None})
    wait_for(is_deferred, f"{dag_id} to wait", interval=0.5)
    time.sleep(3)  # Until the triggerer has taken it up.
    return run


def time_product(deliveries: int, feeds: int, endpoint: str) -> Stopwatch:
    watch, bucket = Stopwatch(), new_bucket(endpoint)
    sensor = {"key": f"s3://{bucket}/exports/*.done", "wildcard": True, "poke_seconds": 1}
    variables = {
        "FEEDGATE_AIRFLOW__SENSORS": json.dumps({"marker": sensor | {"callable": "json:dumps"}}),
        "AIRFLOW_CONN_AWS_DEFAULT": json.dumps({"conn_type": "aws", "extra": {"endpoint_url": endpoint}}),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = shutil.copytree(store_with(deliveries, feeds), folder / "store", copy_function=os.link)
        (folder / ".feedgate" / "dags").mkdir(parents=True)
        (folder / ".feedgate" / "dags" / "downstream.py").write_text(DOWNSTREAM)
        started = time.perf_counter()
        with running_product(folder, store, variables=variables, until="Dashboard") as product:
            watch["up, to the dashboard's address"] = time.perf_counter() - started
            product.wait_to_print("Ready.")
            watch["up, to Airflow's first start"] = time.perf_counter() - started
            time_triggers(product, watch, deliveries)
            time_deliveries(product, watch)
            time_key_sensor(product, watch, endpoint, bucket, deliveries // 20)
            started = time.perf_counter()
        watch["up, stopping"] = time.perf_counter() - started
        started = time.perf_counter()
        with running_product(folder, store, variables=variables):
            watch["up, to Airflow's later start"] = time.perf_counter() - started
    return watch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="*", choices=STORES, default=list(STORES))
    options = parser.parse_args()
    make_environment_safe()
    with seaweedfs_server() as endpoint:
        print_columns({name: time_product(*STORES[name], endpoint) for name in options.only})


if __name__ == "__main__":
    main()
