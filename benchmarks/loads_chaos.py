"""A load in real Airflow against real PostgreSQL, with a worker killed in each stage.

One connection keeps changing the source, and another keeps reading the final table. The reader must only ever
see the whole old table or the whole snapshot, and the table must end equal to the snapshot.
"""

import json
import os
import signal
import tempfile
import threading
from collections import Counter
from pathlib import Path

import psutil

from feedgate.actions.load_runs import request_loads, run_loads
from feedgate.core.load_settings import LoadSettings
from feedgate.loading import notes
from feedgate.loading.dag_names import LOAD_ALL_DAG, stage_dag
from feedgate.loading.records import STAGES
from feedgate.store import layout
from feedgate.store.lease import Lease
from tests.support.airflow_rest import AirflowRest
from tests.support.desk import STEWARD, Desk
from tests.support.environment import make_environment_safe
from tests.support.postgres import Database, postgres_server
from tests.support.product import running_product
from tests.support.waiting import wait_for

ROWS, CHUNK_ROWS, PATIENCE = 500_000, 1_000, 300
WHOLE = "SELECT count(*), md5(string_agg(concat(id, ':', balance, ':', note), ',' ORDER BY id)) FROM {}"
SEEN = "SELECT count(*), sum(hashtext(concat(id, ':', balance, ':', note))) FROM {}"
BUSY = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'feedgate' AND state = 'active' AND query LIKE '{}%'"


def keep_changing(source: Database, stop: threading.Event, changes: Counter) -> None:
    with source.connect() as connection:
        while not stop.wait(0.02):
            changes["commits"] += 1
            n = changes["commits"]
            connection.execute(
                f"UPDATE accounts SET balance = balance + 0.01 WHERE id = {n * 7919 % ROWS};"
                f"DELETE FROM accounts WHERE id = {n}; INSERT INTO accounts VALUES ({ROWS + n}, 1, 'new')"
            )


def keep_reading(target: Database, stop: threading.Event, seen: Counter) -> None:
    with target.connect() as connection:
        while not stop.wait(0.2):
            try:
                seen[connection.execute(SEEN.format("accounts")).fetchone()] += 1
            except Exception as error:
                seen[repr(error)] += 1


def kill_worker(desk: Desk, launcher_pid: int) -> None:
    pid = Lease.model_validate_json(desk.bytes_at(layout.LEASES + notes.lease_name("accounts"))).pid
    assert launcher_pid in (parent.pid for parent in psutil.Process(pid).parents())
    os.kill(pid, signal.SIGKILL)


def main() -> None:
    make_environment_safe()
    with tempfile.TemporaryDirectory() as folder, postgres_server() as server:
        source, target = server.new_database(), server.new_database()
        source.run(
            f"CREATE TABLE accounts AS SELECT n AS id, n / 100.0 AS balance, md5(n::text) AS note "
            f"FROM generate_series(1, {ROWS}) n; CREATE INDEX ON accounts (id)"
        )
        table = {"source": "erp", "target": "dw", "query": "SELECT * FROM accounts", "chunk_rows": CHUNK_ROWS}
        loads = {
            "sources": {"erp": {"url": source.url}},
            "targets": {"dw": {"url": target.url}},
            "tables": {"accounts": table},
        }
        with running_product(Path(folder), variables={"FEEDGATE_LOADS": json.dumps(loads)}) as product:
            desk = Desk(product.settings.model_copy(update={"loads": LoadSettings(**loads)}))
            rest = AirflowRest(product.airflow)
            assert run_loads(desk.workspace, STEWARD)[0].error is None
            [old] = target.run(SEEN.format("accounts"))
            wait_for(lambda: LOAD_ALL_DAG in str(rest.send("GET", "/dags")), "the loads' DAGs")
            stop, changes, seen = threading.Event(), Counter(), Counter()
            others = [
                threading.Thread(target=keep_changing, args=(source, stop, changes)),
                threading.Thread(target=keep_reading, args=(target, stop, seen)),
            ]
            for thread in others:
                thread.start()
            try:
                whole, new = load_with_kills(desk, server, source, product.process.pid)
                wait_for(lambda: seen[new], "the reader to see the new table")
            finally:
                stop.set()
                for thread in others:
                    thread.join()
            for stage in STAGES:
                [run] = rest.runs(dag_id := stage_dag("accounts", stage))
                assert rest.finished_run(dag_id, run["dag_run_id"])["state"] == "success"
                assert [task["try_number"] for task in rest.tasks(dag_id, run["dag_run_id"])] == [2]
            assert target.run(WHOLE.format("accounts")) == whole != source.run(WHOLE.format("accounts"))
            assert set(seen) == {old, new}, seen
            print(
                f"The final table equals the snapshot: {whole[0][0]:,} rows. The source took {changes['commits']:,} "
                f"commits. The reader saw the old table {seen[old]:,} times, "
                f"the new one {seen[new]:,}, and nothing else."
            )


def load_with_kills(desk: Desk, server: Database, source: Database, launcher_pid: int) -> tuple[list, tuple]:
    """Gives the snapshot's two digests, read from the source by this script."""

    def status():
        return notes.read_status(desk.store, "accounts")

    def kill_when(stage: str, is_at_work) -> None:
        wait_for(lambda: status().stage == stage and is_at_work(), f"{stage} to be at work", PATIENCE, 0.005)
        kill_worker(desk, launcher_pid)
        assert (status().stage, status().state) == (stage, "running")
        print(
            f"Killed the worker in {stage}, with {status().chunks_staged} of {status().chunks} chunks noted.",
            flush=True,
        )

    with server.connect() as watcher:
        request_loads(desk.workspace, STEWARD)
        kill_when("freeze", lambda: watcher.execute(BUSY.format("CREATE UNLOGGED").encode()).fetchall())
        kill_when("stage", lambda: status().chunks_staged > 0)
        [(snapshot,)] = source.run("SELECT tablename FROM pg_tables WHERE tablename LIKE 'feedgate%'")
        whole, [new] = source.run(WHOLE.format(snapshot)), source.run(SEEN.format(snapshot))
        kill_when("publish", lambda: watcher.execute(BUSY.format('INSERT INTO "public"').encode()).fetchall())
    wait_for(lambda: status().next_stage is None, "the load to end", PATIENCE)
    return whole, new


if __name__ == "__main__":
    main()
