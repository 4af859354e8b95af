from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

from feedgate.core.errors import FeedgateError, InvalidRequestError
from feedgate.reading.options import OutputColumn

EVERY_TYPE = """\
s,i,d,f,b,day,clock,local,zoned,u
007,1,"1,234.50",inf,yes,31/01/2026,9:05,2026-01-15 08:00,2026-01-15T08:00:00+01:00,
x,,,,,,,,,
"""


def test_each_type_is_written_exactly(read):
    table = read(EVERY_TYPE).parquet()
    first, second = (list(row.values()) for row in table.to_pylist())
    moments = [date(2026, 1, 31), time(9, 5), datetime.fromisoformat("2026-01-15 08:00")]
    assert first == [
        "007",
        1,
        Decimal("1234.50"),
        float("inf"),
        True,
        *moments,
        datetime(2026, 1, 15, 7, tzinfo=UTC),
        None,
    ]
    assert second == ["x"] + [None] * 9
    assert table.schema.field("d").type.scale == 2


def test_decimals_of_different_scales_read_together_unrounded(read):
    results = [read(f"n\n{value}\n") for value in ("12345678901234.5", "0.123456789", "7")]
    paths = [str(result.path.with_suffix(".parquet")) for result in results if result.parquet()]
    with duckdb.connect() as connection:
        found = connection.read_parquet(paths, union_by_name=True).fetchall()
    assert found == [(Decimal("12345678901234.5"),), (Decimal("0.123456789"),), (7,)]


def test_types_can_be_widened(read):
    result = read("a,b,c,d,e,f\n1,2,2.50,2026-01-15,1.50,\n")
    table = result.parquet("decimal", "float", "float", "timestamp", "string", "date")
    assert list(table.to_pylist()[0].values()) == [
        1,
        2.0,
        2.5,
        datetime.fromisoformat("2026-01-15"),
        "1.50",
        None,
    ]
    kinds = ["decimal128(10, 0)", "double", "double", "timestamp[us]", "string", "date32[day]"]
    assert list(map(str, table.schema.types)) == kinds


def test_columns_can_be_renamed_reordered_and_missing(read, tmp_path):
    columns = [
        OutputColumn("qty", "integer", 2),
        OutputColumn("gone", "date", None),
        OutputColumn("item", "string", 1),
    ]
    read("n,,sku,qty\n1,,K1,4\n").reading.write_parquet(tmp_path / "out", columns)
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"qty": 4, "gone": None, "item": "K1"}]


def test_an_unknown_column_joins_any_later_type(read):
    header = EVERY_TYPE.splitlines()[0]
    empty, full = read(f"{header}\nx,,,,,,,,,\n"), read(EVERY_TYPE)
    paths = [str(result.path.with_suffix(".parquet")) for result in (empty, full) if result.parquet()]
    with duckdb.connect() as connection:
        assert (
            connection.read_parquet(paths, union_by_name=True).types[:-1]
            == connection.read_parquet(paths[1]).types[:-1]
        )


@pytest.mark.parametrize(
    ("text", "kind"), [("n\n9007199254740993\n", "float"), ("n\n1.5\n", "integer"), ("n\n3/4/2026\n", "date")]
)
def test_nothing_is_written_that_would_change_a_value(read, text, kind):
    result = read(text)
    with pytest.raises(InvalidRequestError):
        result.parquet(kind)
    assert not result.path.with_suffix(".parquet").exists()


def test_rows_keep_their_order_when_another_thread_writes_them(read, any_blocks):
    result = read("n,kind\n" + "".join(f"{n},{n % 3 or ''}\n" for n in range(5000)) + "0.125,1\n")
    with ThreadPoolExecutor() as pool:
        table = pool.submit(result.parquet).result()
    assert table["n"].to_pylist() == [*range(5000), Decimal("0.125")]
    assert table["kind"].to_pylist() == [*(n % 3 or None for n in range(5000)), 1]


def test_a_file_that_shrinks_after_its_profile_is_not_written(read):
    result = read("n,m\n" + "1,2\n" * 300_000)
    result.path.write_text("n,m\n1,2\n")
    with pytest.raises(FeedgateError, match="changed while"):
        result.parquet()
