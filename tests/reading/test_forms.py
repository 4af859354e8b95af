"""A file as people really save it gives the same table as a clean one."""

import codecs
import gzip
import unicodedata

import pyarrow as pa
import pytest

CLEAN = """\
id,name,day,amount,paid
1,José Muñoz,2026-01-15,1234.50,true
2,Ben Cole,2026-02-03,99.90,false
3,Cara Diaz,2026-03-28,15.25,true
"""
HEADER, FIRST, SECOND, THIRD = CLEAN.splitlines(keepends=True)
BODY = FIRST + SECOND + THIRD
ROWS = [
    ["1", "José Muñoz", "2026-01-15", "1234.5", "true"],
    ["2", "Ben Cole", "2026-02-03", "99.9", "false"],
    ["3", "Cara Diaz", "2026-03-28", "15.25", "true"],
]


def quoted(quote, separator=","):
    return "".join(
        separator.join(quote + c + quote for c in line.split(",")) + "\n" for line in CLEAN.splitlines()
    )


FORMS = {
    "clean": (CLEAN, []),
    "crlf": (CLEAN.replace("\n", "\r\n"), []),
    "cr": (CLEAN.replace("\n", "\r"), []),
    "mixed line ends": (HEADER[:-1] + "\r\n" + FIRST[:-1] + "\r" + SECOND + THIRD, []),
    "no last line end": (CLEAN[:-1], []),
    **{f"separator {mark!r}": (CLEAN.replace(",", mark), []) for mark in ";\t|^~\x1f"},
    "all in quotes": (quoted('"'), []),
    "all in apostrophes": (quoted("'"), []),
    "spaces before quotes": (quoted('"', ", "), []),
    "separated by spaces": (quoted('"', " "), []),
    "spaces after separators": (CLEAN.replace(",", ", "), [("trimmed_spaces", 2)]),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"), []),
    "utf-8 mark": (codecs.BOM_UTF8 + quoted('"').encode(), []),
    **{name: (CLEAN.encode(name), []) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "windows-1252": (CLEAN.encode("cp1252"), [("assumed_encoding", None)]),
    "separate accents": (unicodedata.normalize("NFD", CLEAN), [("joined_accents", 2)]),
    "gzip": (gzip.compress(CLEAN.encode()), []),
    "gzip in two members": (gzip.compress(HEADER.encode()) + gzip.compress(BODY.encode()), []),
    "zstd of utf-16": (pa.compress(CLEAN.encode("utf-16"), "zstd", asbytes=True), []),
    "sep line": ("sep=;\r\n" + CLEAN.replace(",", ";"), [("title_rows", 1)]),
    "title": ("Orders, May 2026\n\n" + CLEAN, [("title_rows", 1)]),
    "padded title": ("Orders,,,,\n,,,,\n" + CLEAN, [("title_rows", 1)]),
    "comments": ("# Exported: today\n# By: the shop, nightly\n" + CLEAN, [("title_rows", 1)]),
    "group names": ("Order,,,Money,\n" + CLEAN, [("title_rows", 1)]),
    "code fence": ("```csv\n" + CLEAN + "```\n", [("footer_rows", 6), ("title_rows", 1)]),
    "units": (HEADER + ",,yyyy-mm-dd,EUR,-\n" + BODY, [("units_row", 2)]),
    "rule": (HEADER + "---,----,---,------,----\n" + BODY, [("units_row", 2)]),
    "empty rows": (
        HEADER + "\n" + FIRST + "  \n" + SECOND + ",,,,\n" + THIRD + ",,\n\n",
        [("blank_rows", 2)],
    ),
    "totals": (CLEAN + "Total,,,1349.65,\n", [("total_row", 5)]),
    "totals with no label": (CLEAN + ",,,1349.65,\n", [("total_row", 5)]),
    "row count": (CLEAN + "(3 rows)\n", [("footer_rows", 5)]),
    "note": (CLEAN + "\nAll amounts include tax\n", [("footer_rows", 6), ("blank_rows", 5)]),
    "end-of-file mark": (CLEAN + "\x1a", [("footer_rows", 5)]),
    "trailing separators": (CLEAN.replace("\n", ",\n"), [("trailing_separator", None)]),
    "trailing in rows": (HEADER + BODY.replace("\n", ",,\n"), [("trailing_separator", None)]),
    "trailing in most rows": (HEADER + BODY.replace("\n", ",\n", 2), [("trailing_separator", None)]),
    "trailing in header": (HEADER[:-1] + ",\n" + BODY, [("trailing_separator", None)]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_table(read, form):
    content, found = FORMS[form]
    result = read(content)
    assert result.found == found
    assert result.rows == ROWS
    assert result.names == ["id", "name", "day", "amount", "paid"]
    assert result.types == ["integer", "string", "date", "decimal", "boolean"]
    assert result.parquet() == read(CLEAN).parquet()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('"a, b"', "a, b"),
        ('"say ""hi"""', 'say "hi"'),
        ('"one\r\ntwo\n"', "one\r\ntwo\n"),
        ('5" pipe', '5" pipe'),
        (r'"say \"hi, you\""', 'say "hi, you"'),
        ('"C:\\temp\\"', "C:\\temp\\"),
        ("'t Hooft", "'t Hooft"),
    ],
)
def test_quoting_keeps_the_text(read, cell, value):
    result = read(f"text,n\n{cell},1\nplain,2\n")
    assert (result.rows, result.found) == ([[value, "1"], ["plain", "2"]], [])


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [
        ("name;price\nBerg, Anna;1,50\nCole, Ben;2,75\n", ";"),
        ("id,tags\n1,a|b|c\n2,d|e\n3,f|g|h\n", ","),
        ("id,note\n1,one; two\n2,three; four\n", ","),
        ("place, region\tpeople\nOslo, East\t7\nBergen, West\t3\n", "\t"),
        ('a,b\n"x;y;z","p;q"\n"x;y;z","p;q"\n', ","),
        ("user:uid:shell\nroot:0:sh\nmail:8:none\n", ":"),
    ],
)
def test_the_separator_is_not_a_mark_that_is_common_in_cells(read, text, delimiter):
    assert read(text).dialect.delimiter == delimiter


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("full name\nAnna Berg\nBen Cole\n", ["Anna Berg", "Ben Cole"]),
        ("opens\n09:30:00\n10:00:00\n", ["09:30:00", "10:00:00"]),
        ("amount\n12,5\n7\n1.300,25\n", ["12.5", "7", "1300.25"]),
        ("name\nBerg, Anna\nCole, Ben\n", ["Berg, Anna", "Cole, Ben"]),
        ("tags\na\nb|c\nd\ne\n", ["a", "b|c", "d", "e"]),
    ],
)
def test_a_single_column_is_not_split(read, text, values):
    assert read(text).rows == [[value] for value in values]


@pytest.mark.parametrize("value", ["£5", "20°", "“Été à Noël…”", "CONCEIÇÃO", "Jääskeläinen", "m³", "–"])
def test_windows_1252_is_read_whatever_its_characters(read, value):
    assert read(f"k,v\n1,x\n2,{value}\n".encode("cp1252")).rows[1] == ["2", value]


@pytest.mark.parametrize(
    ("value", "encoding"),
    [("Иван", "cp1251"), ("Głogów", "cp1250"), ("北京市", "gbk"), ("テスト", "shift_jis")],
)
def test_another_code_page_is_refused_until_it_is_named(read, value, encoding):
    content = f"k,v\n1,{value}\n".encode(encoding)
    assert read(content).found == [("bad_encoding", 2)]
    assert read(content, encoding=encoding).rows == [["1", value]]


def test_a_late_accent_settles_the_encoding(read, any_blocks):
    content = b"sku,item\n" + b"K1,tea\n" * 3000 + b"K2,caf\xe9\n"
    result = read(content)
    assert (result.dialect.encoding, result.row_count, result.rows[-1]) == (
        "windows-1252",
        3001,
        ["K2", "café"],
    )
    assert read(content, encoding="utf-8").found == [("bad_encoding", 3002)]


@pytest.mark.parametrize("encodings", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_in_one_file_are_an_error(read, any_blocks, encodings):
    first, second = ("K1,café\n".encode(encoding) for encoding in encodings)
    result = read(b"sku,item\n" + first + b"K2,tea\n" * 500 + second)
    assert [(error.code, error.lines) for error in result.errors] == [("bad_encoding", (503,))]


def test_hidden_characters_are_kept_and_named(read):
    result = read("n,name\n1,Anna\u00a0Berg\n2,Ben\n3,Cara\0\n")
    assert [row[1] for row in result.rows] == ["Anna\u00a0Berg", "Ben", "Cara\0"]
    assert result.problem("hidden_characters").lines == (2, 4)
