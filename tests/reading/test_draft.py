"""Parquet written during the first pass is what a second pass would write, or is not used."""

import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedgate.core.errors import InvalidRequestError
from feedgate.reading import output
from feedgate.reading.options import ExpectedColumn, OutputColumn, ReadOptions
from feedgate.reading.reader import read_file

pytestmark = pytest.mark.parametrize("any_blocks", ["many blocks"], indirect=True)
VALUES = {
    "integer": ["", "7", "-12", "1,200", "3.0", "3.5", "x", "NA"],
    "decimal": ["", "7", "1.5", "1.255", "1,5", "1.200", "123456789012.5", "1e3", "(4.5)"],
    "float": ["", "7", "0.1", "inf", "0.12345678901234567891"],
    "date": ["", "2026-01-15", "3/4/2026", "13/4/2026", "4/13/2026", "2026-01-15 08:00", "2026-02-30"],
    "timestamp": ["", "2026-01-15", "2026-01-15 08:00:00.000000001", "2026-01-15T08:00Z", "3/4/2026 08:00"],
    "boolean": ["", "yes", "0", "maybe"],
    "string": ["", "007", "NA", "é"],
    "unknown": ["", "1"],
}


def written(folder, kind, runs, for_parquet):
    """A column of those values, 300 of each, in a file that lacks one expected column and has a stranger."""
    path, destination = folder / "rows.csv", folder / "rows.parquet"
    path.write_text("stranger,v,k\n" + "".join(f'row,"{value}",{n}\n' for value in runs for n in range(300)))
    kinds = {"k": "integer", "gone": "date", "v": kind}
    expected = [ExpectedColumn(name, (name,), kind) for name, kind in kinds.items()]
    columns = [
        OutputColumn(*pair, position) for pair, position in zip(kinds.items(), (2, None, 1), strict=True)
    ]
    with read_file(path, ReadOptions(null_words=("NA",)), expected, for_parquet=for_parquet) as reading:
        try:
            reading.write_parquet(destination, columns)
        except InvalidRequestError as error:
            return reading.profile, str(error)
    table = pq.read_table(destination)
    return reading.profile, table.schema, table.to_pylist()


@st.composite
def columns(draw):
    kind = draw(st.sampled_from(list(VALUES)))
    return kind, draw(st.lists(st.sampled_from(VALUES[kind]), min_size=1, max_size=3))


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(column=columns())
def test_whatever_later_rows_bring_the_file_is_the_same(tmp_path, any_blocks, column):
    assert written(tmp_path, *column, for_parquet=True) == written(tmp_path, *column, for_parquet=False)


@pytest.mark.parametrize(
    ("kind", "runs", "passes"),
    [
        ("decimal", ["1.25", "", "7"], 1),
        ("date", ["", "", "13/4/2026", "3/4/2026"], 1),
        ("string", ["", "NA", "007"], 1),
        ("decimal", ["1.5", "1.5", "1.5", "1.5", "1.5", "1.255"], 2),
    ],
)
def test_only_a_surprise_takes_a_second_pass(tmp_path, any_blocks, monkeypatch, kind, runs, passes):
    second_passes, write = [], output.write_parquet
    monkeypatch.setattr(output, "write_parquet", lambda *given: second_passes.append(write(*given)))
    *_, rows = written(tmp_path, kind, runs, for_parquet=True)
    assert (1 + len(second_passes), len(rows)) == (passes, 300 * len(runs))
