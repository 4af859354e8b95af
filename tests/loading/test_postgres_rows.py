from datetime import UTC
from decimal import Decimal

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from feedgate.core.load_settings import TargetSettings
from feedgate.loading.columns import arrow_type, quoted
from feedgate.loading.postgres import column_of_type, connected
from feedgate.loading.postgres_rows import has_binary_form


def numerics(precision, scale):
    return st.integers(1 - 10**precision, 10**precision - 1).map(lambda n: Decimal(f"{n}e-{scale}"))


VALUES = {
    "smallint": st.integers(-(2**15), 2**15 - 1),
    "integer": st.integers(-(2**31), 2**31 - 1),
    "bigint": st.integers(-(2**63), 2**63 - 1),
    "real": st.sampled_from([0.5, -0.0, float("inf")]),
    "double precision": st.floats(allow_nan=False),
    "boolean": st.booleans(),
    "date": st.dates(),
    "time without time zone": st.times(),
    "timestamp without time zone": st.datetimes(),
    "timestamp with time zone": st.datetimes(timezones=st.just(UTC)),
    "text": st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    "bytea": st.binary(),
    **{f"numeric({p},{s})": numerics(p, s) for p, s in ((18, 0), (16, 2), (5, 5), (18, 16), (1, 0))},
}


@settings(max_examples=25)
@given(rows=st.lists(st.tuples(*(st.none() | values for values in VALUES.values())), min_size=1, max_size=12))
def test_every_value_arrives_in_binary_form_as_it_was(postgres, rows):
    columns = [column_of_type(native, native) for native in VALUES]
    assert all(map(has_binary_form, columns))
    table = pa.table(
        {c.name: pa.array(v, arrow_type(c)) for c, v in zip(columns, zip(*rows, strict=True), strict=True)}
    )
    with connected("the target", TargetSettings(url=postgres.url)) as server:
        server.run(
            f"SET TimeZone = UTC; CREATE TEMP TABLE t ({', '.join(f'{quoted(n)} {n}' for n in VALUES)})"
        )
        server.write("t", columns, [table[:1], table[:0], table[1:]])
        assert server.run("TABLE t") == rows
