"""A load in real Airflow against real PostgreSQL, with a worker killed in each stage.

One connection keeps changing the source, and another keeps reading the final table. The reader must only ever
see the whole old table or the whole snapshot, and the table must end equal to the snapshot. It is done once
for each way of publishing: the swap, and the copy.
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

ROWS, CHUNK_ROWS, PATIENCE = 300_000, 600, 300
SWAP_TRIES = 3  # A reader that holds on, as on a busy machine, rightly turns a swap into a copy.
WHOLE = "SELECT count(*), md5(string_agg(concat(id, ':', balance, ':', note), ',' ORDER BY id)) FROM {}"
SEEN = "SELECT count(*), sum(hashtext(concat(id, ':', balance, ':', note))) FROM {}"
IDENTITY = "SELECT 'accounts'::regclass::oid"
LOCKS = "SELECT 1 FROM pg_locks WHERE relation = to_regclass('{}') AND {}"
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
            rest, pid = AirflowRest(product.airflow), product.process.pid
            assert run_loads(desk.workspace, STEWARD)[0].error is None
            wait_for(lambda: LOAD_ALL_DAG in str(rest.send("GET", "/dags")), "the loads' DAGs", PATIENCE)
            assert any(one_load(desk, source, target, pid) == ("swap", "swap") for _ in range(SWAP_TRIES))
            target.run("CREATE INDEX ON accounts (id)")
            assert one_load(desk, source, target, pid) == ("copy", "copy")
            for dag_id in (stage_dag("accounts", stage) for stage in STAGES):
                runs = rest.runs(dag_id)
                assert len(runs) >= 2
                for run in runs:
                    assert rest.finished_run(dag_id, run["dag_run_id"])["state"] == "success"
                    assert [task["try_number"] for task in rest.tasks(dag_id, run["dag_run_id"])] == [2]
            assert target.run("SELECT tablename FROM pg_tables WHERE schemaname = '_feedgate'") == [
                ("tables",)
            ]


def one_load(desk: Desk, source: Database, target: Database, launcher_pid: int) -> tuple[str, str]:
    """Gives the way of publishing that was killed, and the one that committed."""
    [old], table = target.run(SEEN.format("accounts")), target.run(IDENTITY)
    stop, changes, seen = threading.Event(), Counter(), Counter()
    others = [
        threading.Thread(target=keep_changing, args=(source, stop, changes)),
        threading.Thread(target=keep_reading, args=(target, stop, seen)),
    ]
    for thread in others:
        thread.start()
    try:
        whole, new, killed = load_with_kills(desk, source, target, launcher_pid)
        wait_for(lambda: seen[new], "the reader to see the new table")
    finally:
        stop.set()
        for thread in others:
            thread.join()
    assert target.run(WHOLE.format("accounts")) == whole != source.run(WHOLE.format("accounts"))
    assert set(seen) == {old, new}, seen
    committed = "copy" if target.run(IDENTITY) == table else "swap"
    print(
        f"A {killed} was killed, and a {committed} committed. The final table equals the snapshot: "
        f"{whole[0][0]:,} rows. The source took {changes['commits']:,} commits. The reader saw the old table "
        f"{seen[old]:,} times, the new one {seen[new]:,}, and nothing else.",
        flush=True,
    )
    return killed, committed


def load_with_kills(
    desk: Desk, source: Database, target: Database, launcher_pid: int
) -> tuple[list, tuple, str]:
    """Gives the snapshot's two digests, read from the source by this script, and the way that was killed."""

    def status():
        return notes.read_status(desk.store, "accounts")

    def kill_when(stage: str, is_at_work) -> None:
        wait_for(lambda: status().stage == stage and is_at_work(), f"{stage} to be at work", PATIENCE, 0.01)
        kill_worker(desk, launcher_pid)
        assert (status().stage, status().state) == (stage, "running")
        print(
            f"Killed the worker in {stage}, with {status().chunks_staged} of {status().chunks} chunks noted.",
            flush=True,
        )

    with source.connect() as watcher, target.connect() as gate:
        # Either way then stops at its last statement, with all its changes made and none committed.
        gate.execute("BEGIN; LOCK _feedgate.tables IN SHARE MODE")
        request_loads(desk.workspace, STEWARD)
        kill_when("freeze", lambda: watcher.execute(BUSY.format("CREATE UNLOGGED").encode()).fetchall())
        kill_when("stage", lambda: status().chunks_staged > 0)
        [(snapshot,)] = source.run("SELECT tablename FROM pg_tables WHERE tablename LIKE 'feedgate%'")
        whole, [new] = source.run(WHOLE.format(snapshot)), source.run(SEEN.format(snapshot))
        kill_when("publish", lambda: gate.execute(LOCKS.format("_feedgate.tables", "NOT granted")).fetchall())
        is_swap = gate.execute(LOCKS.format("accounts", "mode = 'AccessExclusiveLock'")).fetchall()
    wait_for(lambda: status().next_stage is None, "the load to end", PATIENCE)
    return whole, new, "swap" if is_swap else "copy"


if __name__ == "__main__":
    main()
