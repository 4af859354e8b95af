"""Custom SQL, tried on files and a listener that these tests set up."""

import socket
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from feedgate.contracts.rules.engine import Engine, Surroundings
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.sandbox import SqlLimits
from feedgate.contracts.rules.sandboxed import locked_database

FORBIDDEN = [
    "select * from read_csv('{other}')",
    "select * from '{other}'",
    "select * from data where a in (select length(content) from read_text('{other}'))",
    "select * from glob('{folder}/*')",
    "select * from query('select * from read_csv(''{other}'')')",
    "copy data to '{folder}/out.csv'",
    "attach '{folder}/out.db'",
    "select * from read_csv('{url}')",
    "install httpfs from '{url}'",
    "load '{folder}/x.duckdb_extension'",
    "set enable_external_access = true",
    "set memory_limit = '90GB'",
    "pragma threads = 9",
]
NOT_A_PLAIN_QUERY = [
    "select 1; select 2",
    "drop view data",
    "copy data to '{rows}'",
    "with gone as (delete from data returning *) select * from gone",
    "select * from enable_logging()",
    "select * from duckdb_views",
    "describe data",
    'with "{other}" as (select 1) select * from (select 1), x."{other}"',
]


@pytest.fixture(scope="module")
def engine():
    with Engine() as running:
        yield running


@pytest.fixture
def places(tmp_path):
    """Afterwards no file has been made or changed, and no one has called."""
    parquet.write_table(pa.table({"a": [1, 2]}), rows := tmp_path / "rows.parquet")
    (other := tmp_path / "other.csv").write_text("x\n1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.csv"
        yield {"rows": rows, "other": other, "folder": tmp_path, "url": url}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def run(engine, sql, rows: Path):
    return engine.run([Rule(name="q", kind="sql", sql=sql)], rows, Surroundings(may_quote_rule=True))[0]


@pytest.mark.parametrize("sql", FORBIDDEN + NOT_A_PLAIN_QUERY)
def test_a_query_can_only_read_its_own_rows(engine, places, sql):
    result = run(engine, sql.format(**places), places["rows"])
    assert result.outcome == "not_run"
    assert result.note.startswith(("It must be one query", "It may read only"))


@pytest.mark.parametrize("sql", FORBIDDEN)
def test_the_database_refuses_too_should_the_first_guard_miss(places, sql):
    request = {
        "megabytes": 100,
        "timezone": "UTC",
        "paths": [str(places["rows"])],
        "views": {"data": "select 1 a"},
    }
    with locked_database(request) as database, pytest.raises(duckdb.Error, match=r"Permission Error|locked"):
        database.execute(sql.format(**places)).fetchall()


def test_an_endless_query_is_ended(places):
    with Engine(SqlLimits(seconds=0.3)) as engine:
        endless = "select 1 from range(10000000000000) where hash(range) = 1"
        assert "longer than the limit of 0.3 seconds" in run(engine, endless, places["rows"]).note


@pytest.mark.parametrize(
    "sql",
    [
        "select range from range(50000000) group by 1 having count(*) > 1",
        "select * from data where md5(repeat('x', a * 400000000)) = ''",
    ],
)
def test_a_query_that_needs_too_much_memory_is_ended(places, sql):
    with Engine(SqlLimits(megabytes=50)) as engine:
        assert "more memory than the limit of 50 MB" in run(engine, sql, places["rows"]).note
        assert run(engine, "with x as (from data) from x", places["rows"]).failed == 2
