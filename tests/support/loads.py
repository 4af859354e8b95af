"""A target of either kind, and shorthands for loading into it."""

import duckdb
import pytest

from feedgate.actions.load_runs import run_loads, run_stage
from feedgate.contracts.model import FeedTable
from feedgate.core.load_settings import LoadSettings
from feedgate.settings import Settings
from tests.support.desk import STEWARD, Desk


class DuckFile:
    def __init__(self, path):
        self.path, self.url = path, f"duckdb:///{path}"

    def run(self, sql):
        with duckdb.connect(self.path) as connection:
            connection.execute("SET TimeZone = 'UTC'")
            rows = connection.sql(sql)
            columns = [] if rows is None else rows.to_arrow_table().columns
            return list(zip(*(column.to_pylist() for column in columns), strict=True))


class Loader(Desk):
    def __init__(self, folder, target, source=None, store=None, work_schema="_feedgate", **tables):
        loads = LoadSettings(
            chunk_rows=3,
            sources={"erp": source} if source else {},
            targets={"dw": {"url": target.url, "work_schema": work_schema}},
            tables={name: {"source": "erp", "target": "dw", **table} for name, table in tables.items()},
        )
        settings = store or Settings(store=str(folder / "store"))
        super().__init__(settings.model_copy(update={"home": folder / "home", "loads": loads}))
        self.target = target

    def choose_table(self, mode="append", key=(), table="orders", **changes):
        load = FeedTable(target="dw", table=table, mode=mode, key=key)
        self.edit(**{"status": "confirmed", "load": load, **changes})

    def attempt(self, *names, **options):
        [outcome] = run_loads(self.workspace, STEWARD, names, **options)
        return outcome

    def load(self, *names, **options):
        outcome = self.attempt(*names, **options)
        assert outcome.error is None, outcome.error
        return outcome.status

    def rows(self, select="*", table="orders"):
        return self.target.run(f"SELECT {select} FROM {table} ORDER BY 1")


def step(loader, *stages):
    for stage in stages:
        assert run_stage(loader.workspace, STEWARD, "orders", stage, None)


def staging_of(loader):
    [(name,)] = loader.target.run(
        "SELECT min(table_name) FROM information_schema.tables WHERE table_name LIKE 'stage%'"
    )
    return f"_feedgate.{name}"


def identity(loader):
    return loader.target.run("SELECT 'orders'::regclass::oid")


@pytest.fixture(scope="session")
def _source_database(postgres):
    return postgres.new_database()


@pytest.fixture
def pg_source(_source_database):
    _source_database.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return _source_database


@pytest.fixture
def items(pg_source):
    pg_source.run("CREATE TABLE items AS SELECT n AS id, 'item ' || n AS name FROM generate_series(1, 10) n")
    return pg_source


@pytest.fixture
def pg_target(postgres):
    with postgres.passing_database() as database:
        yield database


@pytest.fixture
def duck_target(tmp_path):
    return DuckFile(tmp_path / "dw.duckdb")


@pytest.fixture(params=["pg_target", "duck_target"])
def target(request):
    return request.getfixturevalue(request.param)
