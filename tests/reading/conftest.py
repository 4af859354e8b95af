import itertools
from dataclasses import dataclass

import pyarrow.parquet as pq
import pytest

from feedgate.reading import cells, chunks, column_scan, distinct, quoting, table, unpacking
from feedgate.reading.limits import Limits
from feedgate.reading.options import ExpectedColumn, OutputColumn, ReadOptions
from feedgate.reading.reader import Reading, read_file


@dataclass
class Result:
    reading: Reading
    path: object

    def __getattr__(self, name):
        return getattr(self.reading.profile, name)

    @property
    def rows(self):
        return self.reading.rows(10**9)

    @property
    def names(self):
        return [column.name for column in self.columns]

    @property
    def types(self):
        return [column.type for column in self.columns]

    @property
    def found(self):
        return [(problem.code, problem.line) for problem in self.problems]

    def problem(self, code):
        (problem,) = (problem for problem in self.problems if problem.code == code)
        return problem

    def parquet(self, *types):
        destination = self.path.with_suffix(".parquet")
        columns = [OutputColumn(c.key, types[n] if types else c.type, n) for n, c in enumerate(self.columns)]
        self.reading.write_parquet(destination, columns)
        return pq.read_table(destination)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes. `expected` maps names to types, or lists whole records."""
    folder, numbers = tmp_path_factory.mktemp("reading"), itertools.count()

    def read(content, expected=(), limits=None, partial=False, **options):
        path = folder / str(next(numbers))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if isinstance(expected, dict):
            expected = [ExpectedColumn(name, (name,), kind) for name, kind in expected.items()]
        with read_file(
            path, ReadOptions(**options), expected, limits or Limits(), partial=partial
        ) as reading:
            return Result(reading, path)

    return read


@pytest.fixture(scope="session")
def read_column(read):
    """Reads values as the second column, `v`, of a file with every cell in quotes."""

    def read_column(values, expected=None, separator=",", **options):
        text = f"k{separator}v\n" + "".join(f'row{separator}"{value}"\n' for value in values)
        result = read(text, {"k": "string"} | ({"v": expected} if expected else {}), **options)
        return result, result.columns[1], [row[1] for row in result.rows]

    return read_column


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, monkeypatch):
    """Runs a test again with a few kilobytes read as a large file is: in many blocks, by several threads."""
    if request.param == "many blocks":
        monkeypatch.setattr(unpacking, "PIECE_BYTES", 1_009)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 1_500)
        monkeypatch.setattr(chunks, "_FEWEST_LINES", 1)
        monkeypatch.setattr(chunks, "_TAIL_BYTES", 200)
        monkeypatch.setattr(column_scan, "_HELD_BYTES", 3_000)
        for module in (cells, distinct, quoting):
            monkeypatch.setattr(module, "CACHED_BYTES", 512)
        monkeypatch.setattr(table, "_KEPT_BYTES", 0)
