import csv
import gzip
import io
import os
import unicodedata
from datetime import date, datetime
from decimal import Decimal

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from feedgate.reading.quoting import Quoting

# More examples for a longer search: EXAMPLES=5000 pytest tests/reading/test_properties.py
thorough = settings(
    max_examples=int(os.environ.get("EXAMPLES", "100")),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)

LETTERS = st.one_of(st.sampled_from(list("ab 1,;|\t\"'\n\r.-é")), st.characters(codec="utf-8"))
TEXTS = st.text(LETTERS, max_size=12).map(lambda text: unicodedata.normalize("NFC", f"x{text}x"))
DATES = st.dates(date(1000, 1, 1))
# Each kind of column: its values, and the ways in which they may be written.
KINDS = {
    "string": (TEXTS, [str]),
    "integer": (st.integers(-(2**63), 2**63 - 1), [str]),
    "decimal": (
        st.decimals(-(10**20), 10**20, places=4),
        [
            "{:f}".format,
            "{:,f}".format,
            "{:e}".format,
            lambda value: f"{value:,f}".translate(str.maketrans(".,", ",.")),
        ],
    ),
    "boolean": (st.booleans(), [str]),
    "date": (DATES, [str, "{:%d/%m/%Y}".format, "{0.day} {0:%b %Y}".format, "{:%Y/%m/%d}".format]),
    "timestamp": (
        st.datetimes(datetime.fromisoformat("1000-01-01")),
        [str, "{:%d.%m.%Y %H:%M:%S.%f}".format],
    ),
    "time": (st.times(), [str]),
}


@st.composite
def tables(draw):
    kinds = ["integer", *draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=5))]
    spellings = [draw(st.sampled_from(KINDS[kind][1])) for kind in kinds]
    cells = [KINDS["integer"][0], *(st.none() | KINDS[kind][0] for kind in kinds[1:])]
    rows = draw(st.lists(st.tuples(*cells), min_size=1, max_size=8)) * draw(st.sampled_from([1, 40]))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=draw(st.sampled_from(",;\t|")),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator="\r\n",
    )
    lines, line_end = [], draw(st.sampled_from(["\n", "\r\n", "\r"]))
    written = [
        ["" if v is None else spell(v) for v, spell in zip(row, spellings, strict=True)] for row in rows
    ]
    for row in [[f"c{n}" for n in range(len(kinds))], *written]:
        text.seek(0)
        size = writer.writerow(row)
        lines.append(text.getvalue()[: size - 2])
    whole = line_end.join(lines) + draw(st.sampled_from(["", line_end]))
    content = whole.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return draw(st.sampled_from([bytes, gzip.compress]))(content), rows


@thorough
@given(table=tables())
def test_any_table_in_any_dialect_reads_back_the_same(read, any_blocks, table):
    content, rows = table
    result = read(content, date_order="dmy")
    assert result.errors == ()
    assert [tuple(row.values()) for row in result.parquet().to_pylist()] == rows
    for column, values in zip(result.columns, zip(*rows, strict=True), strict=True):
        assert (column.null_count, column.unique_count) == (values.count(None), len(set(values) - {None}))
        if column.type in ("integer", "decimal"):
            present = set(values) - {None}
            assert (Decimal(column.min), Decimal(column.max)) == (min(present), max(present))


BARE = st.text('ab" ', max_size=4).map(lambda text: "a" + text + "b")
QUOTED = st.tuples(st.sampled_from(["", " "]), st.text('a", \n', max_size=5)).map(
    lambda parts: parts[0] + '"a' + parts[1].replace('"', '""') + 'b"'
)


@thorough
@given(
    rows=st.lists(st.tuples(BARE | QUOTED, BARE | QUOTED), min_size=1, max_size=5),
    times=st.sampled_from([1, 150]),
)
def test_loose_quoting_is_read_as_pythons_csv_module_reads_it(read, any_blocks, rows, times):
    text = "x,y\n" + "".join(",".join(row) + "\n" for row in rows) * times
    result = read(text, {"x": "string", "y": "string"}, delimiter=",")
    assert result.errors == ()
    assert result.rows == list(csv.reader(io.StringIO(text), skipinitialspace=True))[1:]


SCRAPS = [
    *(bytes([byte]) for byte in b',,,;\t""\'\n\n\n\r\\ 019.-+e$()#a\0\x1a\xe9\xff'),
    *(
        text.encode()
        for text in ("\ufeff", "\u0301", "\u00a0", "sep=;\n", "Total", "NaN", "1e-400", "0e99", "1,234")
    ),
    *(
        text.encode()
        for text in ("true", "3/4/26", "2026-01-15", " 08:00", "+01", "0001-01-01", "9" * 20, "1,2\n" * 300)
    ),
]
JUMBLES = st.lists(st.sampled_from(SCRAPS), max_size=40).map(b"".join)
STARTS = st.sampled_from(
    [b"", b"a,b\n", b"a,b\n1,2\n", b"a\n", b"\xff\xfe", b"\x1f\x8b\x08\0", b"\x28\xb5\x2f\xfd"]
)
EXPECTATIONS = st.sampled_from([*KINDS, "float", "unknown"])


def check_is_whole(result):
    assert result.columns or result.errors or result.partial
    assert len(result.rows) == result.row_count
    if result.columns and not result.errors:
        assert result.parquet().num_rows == result.row_count


@thorough
@given(
    start=STARTS, rest=JUMBLES | st.binary(), kind=EXPECTATIONS, partial=st.booleans(), header=st.booleans()
)
def test_any_bytes_give_a_profile(read, any_blocks, start, rest, kind, partial, header):
    check_is_whole(read(start + rest, {"a": kind}, partial=partial, has_header=header))


NEARLY_TYPED = st.one_of(
    st.from_regex(
        r"[-+(]?[$€]?[019]{0,20}([., ][019]{1,4}){0,2}([eE][-+]?[0139]{1,3})?[-)]?", fullmatch=True
    ),
    st.from_regex(
        r"([0129]{1,4}[-/.][012]{1,2}[-/.][0129]{1,4} ?)?([012]{1,2}:[056]{2}(:00\.[01]{1,9})?(Z|-23| PM)?)?",
        fullmatch=True,
    ),
    st.sampled_from(["NaN", "inf", "true", "1", "0001-01-01", "9999-12-31 23:59:59", "20260115"]),
)


@thorough
@given(values=st.lists(NEARLY_TYPED, min_size=1, max_size=3), kind=EXPECTATIONS)
def test_any_near_miss_of_a_type_is_read_or_kept_as_text(read_column, values, kind):
    result, column, found = read_column(values, kind)
    check_is_whole(result)
    assert (column.misfit is None) == (kind == column.type) or kind == "unknown"
    if column.type in ("integer", "decimal") and not result.errors:
        assert result.parquet()["v"].to_pylist() == [text and Decimal(text) for text in found]


ESCAPED = st.lists(st.sampled_from(['\\"', "\\\\", '""', "\\n", "\\,", "a", ",", "\n"]), max_size=4).map(
    "".join
)
BARE = st.lists(st.sampled_from(["a", "a", "\\", "\\\\", '\\"', '"']), max_size=2).map("".join)


@thorough
@given(
    st.lists(st.tuples(ESCAPED.map('"{}"'.format) | BARE, st.sampled_from(",\n")), max_size=8), st.booleans()
)
@example([('"a\\"\\\\"', ","), ("\\\\", "\n"), ('"b\\"', "\n")], False)
def test_escaped_quotes_are_doubled_all_at_once_as_they_are_row_by_row(cells, final):
    data, quoting = ("".join(map("".join, cells)) + "\n").encode(), Quoting(",", backslash=True)
    if b"\\" in data and (quick := quoting._unescaped(data, final, 1000)):
        slow = quoting._repaired(data, final, 1000)
        assert (quick.data, quick.used, quick.faults) == (slow.data, slow.used, slow.faults)


def test_a_file_with_escaped_quotes_needs_no_loop_over_its_rows(monkeypatch):
    monkeypatch.delattr(Quoting, "_repaired")
    regular = Quoting(",", backslash=True).regular(b'1,"a \\"b\\" \\\\ c"\n2,d\\e\n', True, 1000)
    assert regular.data == b'1,"a ""b"" \\ c"\n2,d\\e\n'
