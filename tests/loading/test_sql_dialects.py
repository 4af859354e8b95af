import socket

import pytest
import sqlalchemy as sa
from sqlalchemy_hana.dialect import HANAHDBCLIDialect

from feedgate.core.load_settings import SourceSettings
from feedgate.loading.errors import LoadError, LoadUnavailableError
from feedgate.loading.sources import open_source
from feedgate.loading.sql_source import SnapshotSql, opened


def test_hanas_statements_are_quoted_by_its_own_dialect():
    sql = SnapshotSql(HANAHDBCLIDialect(), 'Work "Area"', "feedgate_orders")
    table = '"Work ""Area""".feedgate_orders'
    assert sql.create('SELECT * FROM "/BIC/ORDERS"', 500) == [
        f"CREATE COLUMN TABLE {table} AS (SELECT q.*, FLOOR((ROW_NUMBER() OVER () - 1) / 500) "
        'AS "_feedgate_chunk" FROM (SELECT * FROM "/BIC/ORDERS") q) WITH DATA'
    ]
    assert sql.drop() == f"DROP TABLE {table}"
    assert sql.counts() == f'SELECT "_feedgate_chunk", COUNT(*) FROM {table} GROUP BY "_feedgate_chunk"'


def test_a_chunks_query_is_what_hanas_dialect_compiles():
    table = sa.table("feedgate_orders", schema="select")
    query = (
        sa.select(sa.text("*"))
        .select_from(table)
        .where(sa.column(sa.quoted_name("_feedgate_chunk", True)) == 7)
    )
    compiled = query.compile(dialect=HANAHDBCLIDialect(), compile_kwargs={"literal_binds": True})
    assert SnapshotSql(HANAHDBCLIDialect(), "select", "feedgate_orders").rows(7) == " ".join(
        str(compiled).split()
    )


@pytest.mark.parametrize("dialect", ["hana", "postgresql"])
def test_a_source_that_is_down_is_named_without_its_password(dialect):
    with socket.socket() as closed:  # Bound and not listening, so that nothing else can be there.
        closed.bind(("127.0.0.1", 0))
        settings = SourceSettings(
            url=f"{dialect}://me@127.0.0.1:{closed.getsockname()[1]}", password="hunter2"
        )
        with (
            pytest.raises(LoadUnavailableError, match="connect to the source erp") as caught,
            open_source("erp", settings, "t"),
        ):
            pass
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "words"),
    [("nosuch://x", "Install a SQLAlchemy dialect"), ("sqlite:///gone.db", "does not exist")],
)
def test_a_wrong_address_says_what_is_wrong(url, words):
    with pytest.raises(LoadError, match=words), open_source("erp", SourceSettings(url=url), "t"):
        pass


def test_long_texts_after_short_ones_still_come_in_small_batches():
    query = """WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 1250)
        SELECT n, CASE WHEN n > 250 THEN printf('%.40000c', 'x') END AS note FROM s"""
    with opened("the source", SourceSettings(url="sqlite:///file::memory:?uri=true"), "unused") as source:
        batches = [rows for rows, _ in source.read_query(query)]
    assert [n for rows in batches for n in rows["n"].to_pylist()] == list(range(1, 1251))
    assert max(rows.nbytes for rows in batches) < 16 << 20
