"""The loads' chains, in real Airflow against real PostgreSQL. They start together, and each test waits for its own."""

from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from feedgate.actions.load_runs import request_loads
from feedgate.contracts.model import FeedTable
from feedgate.core.load_settings import LoadSettings
from feedgate.loading import notes
from feedgate.loading.dag_names import LOAD_ALL_DAG, feed_asset, stage_dag, table_asset
from feedgate.loading.records import STAGES
from tests.support.airflow_rest import AirflowRest
from tests.support.desk import STEWARD, Desk
from tests.support.loads import DuckFile
from tests.support.product import LOADS
from tests.support.waiting import wait_for

FEED = "loaded.orders"
PATIENCE = 240


@pytest.fixture(scope="module")
def chains(product, postgres):
    rest, source, target = AirflowRest(product.airflow), postgres.new_database(), postgres.new_database()
    source.run("CREATE TABLE items AS SELECT n % 9 AS id, n * 1.5 AS price FROM generate_series(1, 10) n")
    for name, database in (("test_erp", source), ("test_dw", target)):
        address = urlsplit(database.url)
        fields = {
            "host": address.hostname,
            "port": address.port,
            "login": "postgres",
            "schema": address.path[1:],
        }
        rest.send("POST", "/connections", {"connection_id": name, "conn_type": "postgres", **fields})
    desk = Desk(product.settings.model_copy(update={"loads": LoadSettings(**LOADS)}))
    wait_for(lambda: LOAD_ALL_DAG in str(rest.send("GET", "/dags")), "the loads' DAGs")
    assert request_loads(desk.workspace, STEWARD) == 2
    desk.land("loaded_orders_20260101.csv", "id,name\n1,a\n2,b\n")
    wait_for(lambda: desk.state(FEED).live(), "the first file to pass", PATIENCE)
    desk.edit(FEED, status="confirmed", load=FeedTable(target="dw", table="orders"))
    desk.land("loaded_orders_20260102.csv", "id,name\n3,c\n")
    return SimpleNamespace(rest=rest, source=source, target=target, desk=desk)


def events(rest, name):
    assets = [a for a in rest.send("GET", f"/assets?name_pattern={name}")["assets"] if a["name"] == name]
    return assets and rest.send("GET", f"/assets/events?asset_id={assets[0]['id']}")["asset_events"]


def test_one_dag_starts_a_chain_of_three_and_the_last_marks_the_table(chains):
    [event] = wait_for(lambda: events(chains.rest, table_asset("items")), "the table's asset", PATIENCE, 1)
    assert event["extra"]["rows"] == 10
    everything = "SELECT * FROM items ORDER BY price"
    assert chains.target.run(everything) == chains.source.run(everything)
    kinds = [run["run_type"] for stage in STAGES for run in chains.rest.runs(stage_dag("items", stage))]
    assert kinds == ["asset_triggered"] * 3


def test_each_delivery_updates_its_feeds_asset_and_reaches_its_table(chains):
    def announced():
        return [id for event in events(chains.rest, feed_asset(FEED)) for id in event["extra"]["deliveries"]]

    def is_published():
        return any(event["extra"]["rows"] == 3 for event in events(chains.rest, table_asset(FEED)))

    wait_for(lambda: is_published() and len(announced()) >= 2, "the feed's assets", PATIENCE, 1)
    assert set(announced()) == set(chains.desk.state(FEED).deliveries)
    wait_for(lambda: not notes.news(chains.desk.store, FEED), "the markers to be cleared", PATIENCE)
    assert chains.target.run("SELECT id FROM orders ORDER BY 1") == [(1,), (2,), (3,)]


def test_a_failed_table_marks_no_asset_and_is_run_again_alone_from_its_stage(chains, product):
    def runs_of(stage):
        return sorted(run["state"] for run in chains.rest.runs(stage_dag("keyed", stage)))

    wait_for(lambda: runs_of("publish") == ["failed"], "the publishing to fail", PATIENCE, 1)
    assert "repeated in 2 rows" in notes.read_status(chains.desk.store, "keyed").error
    assert not events(chains.rest, table_asset("keyed"))
    assert request_loads(chains.desk.workspace, STEWARD, ["keyed"], retry=True) == 1
    wait_for(lambda: runs_of("publish") == ["failed"] * 2, "the second try", PATIENCE, 1)
    assert (runs_of("freeze"), runs_of("stage")) == (["success"], ["success"])
    warehouse = DuckFile(product.home / "warehouse.duckdb")
    assert warehouse.run("SELECT count(*) FROM duckdb_tables() WHERE table_name = 'keyed'") == [(0,)]
    chains.desk.store.delete("_feedgate/loads/status/keyed")  # Other tests look at this store's Overview.
