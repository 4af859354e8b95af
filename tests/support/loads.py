"""A target of either kind, and shorthands for loading into it."""

import duckdb
import pytest

from feedgate.actions.load_runs import run_loads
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
    def __init__(self, folder, target, source=None, store=None, **tables):
        loads = LoadSettings(
            chunk_rows=3,
            sources={"erp": source} if source else {},
            targets={"dw": {"url": target.url}},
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


@pytest.fixture
def pg_source(postgres):
    return postgres.new_database()


@pytest.fixture
def pg_target(postgres):
    return postgres.new_database()


@pytest.fixture
def duck_target(tmp_path):
    return DuckFile(tmp_path / "dw.duckdb")


@pytest.fixture(params=["pg_target", "duck_target"])
def target(request):
    return request.getfixturevalue(request.param)
