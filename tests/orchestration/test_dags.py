"""The DAGs, in real Airflow."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from feedgate.actions.failures import acknowledge_run_failure, run_failures
from feedgate.actions.ingest import survey
from feedgate.actions.reprocess import Target
from feedgate.actions.reprocess_runs import follow, request_reprocess
from feedgate.core.actor import SYSTEM, Actor, Role
from feedgate.services.airflow import (
    INGEST_DAG,
    OUR_DAGS,
    REPORT_DAG,
    REPROCESS_DAG,
    TICK_DAG,
    connect,
)
from tests.support.airflow_rest import AirflowRest
from tests.support.deliveries import GOOD, deliver, wait_until_in
from tests.support.waiting import wait_for

STEWARD = Actor("steward", Role.STEWARD)
CUT_OFF = b'order_id,note\n1,fine\n2,"a private cel'


@pytest.fixture
def rest(product):
    return AirflowRest(product.airflow)


@pytest.fixture
def workspace(product):
    return product.workspace


@contextmanager
def ingestion_paused(rest):
    rest.pause(INGEST_DAG, True)
    try:
        yield
    finally:
        rest.pause(INGEST_DAG, False)


def task_logs(product):
    return "".join(log.read_text() for log in (product.home / "airflow" / "logs").glob("dag_id=*/**/*.log"))


def test_exactly_our_dags_import(rest):
    assert rest.send("GET", "/importErrors")["import_errors"] == []
    found = {dag["dag_id"] for dag in rest.send("GET", "/dags?bundle_name=dags-folder")["dags"]}
    optional = ("feedgate_load", "feedgate_breaker_example")
    assert {dag_id for dag_id in found if not dag_id.startswith(optional)} == {*OUR_DAGS, REPORT_DAG}


def test_the_sweep_and_the_tick_run_by_themselves(rest):
    def has_run_on_schedule(dag_id):
        return any((run["run_type"], run["state"]) == ("scheduled", "success") for run in rest.runs(dag_id))

    for dag_id in (INGEST_DAG, TICK_DAG):
        assert wait_for(lambda dag_id=dag_id: has_run_on_schedule(dag_id), f"a scheduled run of {dag_id}")


def test_a_landing_file_starts_a_run(workspace, rest):
    def is_judged_by_a_watchers_run(day):
        deliver(workspace, f"landing_orders_202601{day}.csv", GOOD + b"%d,1.00\n" % day)
        attempt = wait_until_in(workspace, "processed", f"landing_orders_202601{day}.csv").last
        run = rest.finished_run(INGEST_DAG, attempt.by.run)
        assert (attempt.outcome, attempt.by.actor, run["state"]) == ("passed", "system", "success")
        return run["run_type"] == "asset_triggered"

    assert any(map(is_judged_by_a_watchers_run, (15, 16)))  # A sweep may happen to take the first.


def test_bad_data_leaves_the_run_green_and_no_cell_in_airflow(product, workspace, rest):
    deliver(workspace, "green_notes_20260115.csv", CUT_OFF)
    run_id = wait_until_in(workspace, "failed", "green_notes_20260115.csv").last.by.run
    assert rest.finished_run(INGEST_DAG, run_id)["state"] == "success"
    assert rest.xcom(INGEST_DAG, run_id, "judge_or_split", "counts")["failed"] == 1
    assert "green_notes_20260115.csv" in task_logs(product)
    assert "private cel" not in task_logs(product)
    assert not any(b"private cel" in part.read_bytes() for part in product.home.glob("airflow/airflow.db*"))


def test_a_large_backlog_is_shared_between_tasks(workspace, rest):
    feeds = ("left", "right")
    with ingestion_paused(rest):
        for feed in feeds:  # A packed file weighs eight times its size, and these are refused at once.
            deliver(workspace, f"backlog_{feed}_20260115.csv.gz", b"\x1f\x8b" + bytes(40 * 1024**2))
        wait_for(lambda: {"backlog.left", "backlog.right"} <= set(survey(workspace, SYSTEM)), "both files")
    connect(workspace.settings.airflow).trigger(INGEST_DAG, "backlog", {})
    deliveries = [wait_until_in(workspace, "failed", f"backlog_{feed}_20260115.csv.gz") for feed in feeds]
    assert [len(delivery.attempts) for delivery in deliveries] == [1, 1]
    run_ids = {delivery.last.by.run for delivery in deliveries}
    assert {rest.finished_run(INGEST_DAG, run_id)["state"] for run_id in run_ids} == {"success"}
    mapped = [[task["map_index"] for task in rest.tasks(INGEST_DAG, run_id)] for run_id in run_ids]
    assert [-1, 0, 1] in map(sorted, mapped)


def test_five_reprocess_requests_at_once_and_a_repeat_judge_each_file_once(workspace, rest):
    paths = [f"again_notes_2026011{day}.csv" for day in range(5)]
    for number, path in enumerate(paths):
        deliver(workspace, path, CUT_OFF + b"l" * number)
    targets = [Target.of("again.notes", wait_until_in(workspace, "failed", path)) for path in paths]

    with ThreadPoolExecutor(6) as pool:
        run_ids = list(pool.map(lambda t: request_reprocess(workspace, STEWARD, [t]), [targets[0], *targets]))

    assert run_ids[0] == run_ids[1]
    assert len(set(run_ids)) == 5
    assert {rest.finished_run(REPROCESS_DAG, run_id)["state"] for run_id in run_ids} == {"success"}
    assert request_reprocess(workspace, STEWARD, targets[:1]) == run_ids[0]
    for target, run_id in zip(targets, run_ids[1:], strict=True):
        [(_, result)] = follow(workspace, STEWARD, run_id).files
        _, second = workspace.ledger.state(target.feed).deliveries[target.id].attempts
        assert (result.outcome, second.by.run, second.by.actor) == ("failed", run_id, "steward")


def test_a_lasting_fault_is_red_at_once_and_the_handler_records_its_cause(workspace, rest):
    connect(workspace.settings.airflow).trigger(REPROCESS_DAG, "no-request", {})
    assert rest.finished_run(REPROCESS_DAG, "no-request")["state"] == "failed"
    assert [task["try_number"] for task in rest.tasks(REPROCESS_DAG, "no-request")] == [1]
    [failure] = wait_for(
        lambda: [each for each in run_failures(workspace, SYSTEM) if each.run_id == "no-request"],
        "the handler",
    )
    acknowledge_run_failure(workspace, STEWARD, REPROCESS_DAG)  # Other tests look at this Overview.
    assert (failure.dag_id, failure.task_id) == (REPROCESS_DAG, "reprocess")
    assert "not a request to reprocess" in failure.message


def test_a_fault_fails_the_task_and_its_retry_too_and_loses_nothing(product, workspace, rest):
    path, in_the_way = "faulty_orders_20260115.csv", product.home / "store/_feedgate/work/faulty.orders"
    in_the_way.parent.mkdir(parents=True, exist_ok=True)
    in_the_way.symlink_to("nowhere")  # Where the feed's work folder belongs.
    try:
        deliver(workspace, path)

        def failed_twice():
            tasks = rest.send("GET", f"/dags/{INGEST_DAG}/dagRuns/~/taskInstances?state=up_for_retry")
            return [task["dag_run_id"] for task in tasks["task_instances"] if task["try_number"] > 1]

        wait_for(failed_twice, "a retry to fail as well", interval=0.5)
        assert workspace.store.read(f"incoming/{path}").data == GOOD
    finally:
        in_the_way.unlink()
    assert len(wait_until_in(workspace, "processed", path).attempts) == 1
