"""Broken files, and rows that are not data."""

import gzip
import io
import random
import zipfile

import pyarrow as pa
import pytest

from feedgate.core.errors import InvalidRequestError
from feedgate.reading.limits import Limits
from feedgate.reading.reader import file_lines, profile_file, size_refusal

STOCK = {"sku": "string", "qty": "integer"}
MANY = "".join(f'K{n},{n},"two\nlines é"\n' for n in range(400))


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "a,b\n1,2\n")
    return buffer.getvalue()


def packed(text, kind):
    return gzip.compress(text.encode()) if kind == "gzip" else pa.compress(text.encode(), kind, asbytes=True)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "empty_file"),
        (b"\xef\xbb\xbf", "empty_file"),
        (b"\n \r\n,,\n", "empty_file"),
        (gzip.compress(b""), "empty_file"),
        (b"\n<!DOCTYPE html>\n<html><body>403, Forbidden</body></html>", "web_page"),
        (gzip.compress(b"<html lang=en><h1>Sign in</h1>"), "web_page"),
        (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "not_csv"),
        (b'{"error": "expired", "status": 401}', "not_csv"),
        (b"%PDF-1.7\n", "not_csv"),
        (random.Random(1).randbytes(5000), "not_csv"),
        (bytes(5000), "not_csv"),
        (zipped("[Content_Types].xml"), "spreadsheet"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "spreadsheet"),
        (zipped("orders.csv"), "archive"),
        (gzip.compress(gzip.compress(b"a,b\n")), "archive"),
        (b"\x1f\x8b\x08", "cut_off_archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_named(read, content, code):
    result = read(content)
    assert (result.found, result.columns, result.rows) == ([(code, None)], (), [])


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("K,1\n", "short_row"),
        ("K\n", "short_row"),
        ("K,1,x,y\n", "long_row"),
        ("K,1,x,\n", "long_row"),
        ('K,1,"never closed\n', "open_quote"),
        ("sku,qty,note\n", "repeated_header"),
        ('\ufeff"sku",qty,note\n', "repeated_header"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_bad_row_has_its_true_line_after_multi_line_cells(read, any_blocks, row, code, line_end):
    result = read(("sku,qty,note\n" + MANY + row + MANY).replace("\n", line_end))
    assert result.found == [(code, 802)]
    assert result.types == ["string", "integer", "string"]


def test_an_open_quote_does_not_swallow_the_rest(read, any_blocks):
    result = read('sku,note\nK1,"open\n' + "K2,x\n" * 2000, limits=Limits(cell_bytes=1000))
    assert (result.found, result.row_count) == ([("open_quote", 2)], 2001)


def test_undoubled_quotes_are_kept_with_a_warning(read):
    result = read('n,text\n1,"He said "hi" twice"\n2,"Bob" Smith\n')
    assert result.rows == [["1", 'He said "hi" twice'], ["2", '"Bob" Smith']]
    assert result.problem("stray_quote").lines == (2, 3)


def test_two_quoted_words_in_a_cell_are_not_joined(read):
    assert read('n,text\n1,"a" "b"\n').rows == [["1", 'a" "b']]


def test_many_bad_rows_are_one_problem(read, any_blocks):
    problem = read("a,b\n" + "1,2\n1,2\n3\n" * 1000).problem("short_row")
    assert (problem.count, problem.lines[:3], len(problem.lines)) == (1000, (4, 7, 10), 10)
    assert problem.message.startswith("Line 4 has 1 of 2 fields (also lines 7, 10, 13, 16, 19 and 994 more).")


@pytest.mark.parametrize("last", ["K3,1", "K3", 'K3,1,"nor', 'K3,"1'])
def test_a_cut_off_last_row_is_told_from_an_empty_cell(read, last):
    assert read("sku,qty,depot\nK1,4,north\nK2,7,\n" + last).found == [("cut_off", 4)]


def test_trailing_separators_never_hide_a_shifted_or_missing_value(read):
    result = read("sku,qty\n" + "K1,4,\n" * 3 + "K2,7,x\nK3,\n")
    assert [(error.code, error.line) for error in result.errors] == [("long_row", 5), ("short_row", 6)]


@pytest.mark.parametrize("kind", ["gzip", "zstd"])
def test_a_cut_off_archive_is_an_error_unless_only_its_start_was_asked_for(read, kind):
    text = "n,word\n" + "".join(f"{n},é{n * 7919 % 10007}\n" for n in range(60_000))
    content = packed(text, kind)
    cut = content[: len(content) * 3 // 4]
    assert read(cut).found == [("cut_off_archive", None)]
    start = read(cut, partial=True)
    assert (start.found, start.partial) == ([], True)
    assert start.row_count > 20_000
    assert start.rows == read(content).rows[: start.row_count]
    assert file_lines(start.path, [2, 10**6]) == {2: "0,é0"}


def test_a_wrong_checksum_is_damage(read):
    content = packed("a,b\n1,2\n", "gzip")
    assert read(content[:-8] + bytes(4) + content[-4:]).found == [("damaged_archive", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_start_of_a_file_may_be_cut_anywhere(read, encoding):
    content = ("sku,qty,note\n" + MANY[:200]).encode(encoding)
    whole = read("sku,qty,note\n" + MANY).rows
    for size in range(len(content) - 50, len(content)):
        start = read(content[:size], partial=True)
        assert start.found == []
        assert start.rows == whole[: start.row_count] != []


def test_a_repeated_name_gives_its_positions(read):
    result = read("sku,qty,QTY ,price\nK1,4,5,2.50\n")
    assert result.found == [("duplicate_column", 1)]
    assert "“qty” appears at positions 2 and 3" in result.problems[0].message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SECRET,4\nK2,7\n", STOCK),
        ("SECRET,4\nK2,7\n", ()),
        ("SECRET,4\n", ()),
        ("SECRET,2026-01-15\nK2,2026-01-16\n", ()),
        ("SECRET,anna@example.com\nBen,ben@example.com\n", ()),
        ("SECRET,north\nK2,south\n", {"sku": "string", "depot": "string"}),
    ],
)
def test_a_missing_header_is_an_error_that_leaks_no_cell(read, text, expected):
    result = read(text, expected)
    assert result.found == [("missing_header", 1)]
    assert "SECRET" not in repr([result.names, result.problems])


def test_a_file_without_a_header_takes_the_expected_names(read):
    result = read("K1,4,x\nK2,7,y\n", STOCK, has_header=False)
    assert (result.names, result.row_count, result.found) == (["sku", "qty", "column_3"], 2, [])
    assert result.dialect.header_line is None


@pytest.mark.parametrize(
    "header", ["land,2024,2025", "land,1/22/20,1/23/20", "#,qty,price", "# item,qty,price", ",qty,price"]
)
def test_odd_names_are_still_a_header(read, header):
    result = read(header + "\nA,5,7\nB,6,8\n")
    assert (result.dialect.header_line, result.row_count, result.errors) == (1, 2, ())


def test_a_column_without_a_name_gets_one(read):
    result = read(",qty\n0,5\n1,6\n")
    assert (result.names, result.found) == (["column_1", "qty"], [("unnamed_column", 1)])


def test_details_as_wide_as_the_table_are_left_out(read):
    result = read("Report,Stock\nPeriod,May\n\nsku,qty\nK1,4\nK2,7\n")
    assert (result.names, result.problem("title_rows").lines) == (["sku", "qty"], (1, 2))


@pytest.mark.parametrize(
    "text",
    [
        "sku,qty\nK1,4\nK2,5\n\nitem,count\nK3,6\nK4,7\n",
        "a,b,,,,\nx,y,,,,\nx,z,,,,\nx,w,,,,\nx,v,,,,\np,q,r,s,t,u\n",
        "order,note,qty\n#1001,,\n#1002,gift,3\n",
    ],
)
def test_rows_of_data_are_never_taken_for_titles(read, text):
    result = read(text)
    assert (result.dialect.header_line, result.row_count) == (1, len(text.split()) - 1)


def test_the_expected_names_show_where_the_header_is(read):
    assert read("Stock,list\nsku,qty\nK1,4\n", STOCK).found == [("title_rows", 1)]
    assert read("K0,1\nsku,qty\nK1,4\n", STOCK).found[0] == ("missing_header", 1)


def test_the_header_line_can_be_set(read, any_blocks):
    result = read('an "odd\r\n' * 300 + "size,38\nS,4\n", header_line=301)
    assert (result.names, result.rows, result.dialect.header_line) == (["size", "38"], [["S", "4"]], 301)
    assert result.problem("title_rows").count == 300


def test_a_total_is_told_from_a_company_of_that_name(read, any_blocks):
    rows = "company,litres\n" + "Shell,2\n" * 1000
    total, company = read(rows + "Total,2000\n"), read(rows + "Total,15\n")
    assert (total.row_count, total.found) == (1000, [("total_row", 1002)])
    assert (company.row_count, company.found) == (1001, [("possible_total", 1002)])
    assert read(rows + "Total Energies,15\n").found == []


def test_a_header_alone_is_no_error(read):
    result = read("sku,qty,note\n", STOCK)
    assert (result.types, result.found) == (["string", "integer", "unknown"], [("no_rows", None)])
    assert result.parquet().num_rows == result.row_count == 0


@pytest.mark.parametrize(
    ("content", "limits", "found"),
    [
        ("a,b\n1,2\n", Limits(file_bytes=7), ("file_too_large", None)),
        (
            packed("a,b\n" + "1,2\n" * 10**6, "gzip"),
            Limits(unpacked_bytes=3 * 10**6),
            ("unpacked_too_large", None),
        ),
        ("a,b,c\n1,2,3\n", Limits(columns=2), ("too_many_columns", 1)),
        ("a,b\n1,2\n3," + "x" * 101 + "\n", Limits(cell_bytes=100), ("cell_too_long", 3)),
        (packed("a,b\n1,2\n" + "x" * 10**8, "zstd"), Limits(), ("row_too_long", 3)),
    ],
    ids=["file", "unpacked", "columns", "cell", "row"],
)
def test_input_past_a_limit_is_refused(read, content, limits, found):
    assert read(content, limits=limits).found == [found]


def test_input_at_the_limits_is_read(read):
    assert read("a,b\n1,xyz\n", limits=Limits(file_bytes=10, columns=2, cell_bytes=3)).found == []
    assert size_refusal(10, Limits(file_bytes=10)) is None
    assert "is 3 GiB, and the limit is 1 KiB" in size_refusal(3 * 1024**3, Limits(file_bytes=1024)).message


def test_our_own_faults_raise(read, tmp_path):
    with pytest.raises(FileNotFoundError):
        profile_file(tmp_path / "gone")
    for options in ({"encoding": "base64"}, {"delimiter": "||"}, {"delimiter": "'", "quote": "'"}):
        with pytest.raises(InvalidRequestError):
            read("a,b\n", **options)


def test_lines_are_the_files_own(read, any_blocks):
    lines = [f"line {n} é" for n in range(1, 700)] + ["", "x" * 9000, "last"]
    path = read("\r\n".join(lines).encode("cp1252")).path
    assert file_lines(path, range(800)) == dict(enumerate([*lines[:-2], "x" * 2000 + "…", "last"], 1))
    assert file_lines(read(zipped("a")).path, [1]) == {}
