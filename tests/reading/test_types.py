"""A type holds for the whole file, and no value changes."""

import pytest

from feedgate.reading.options import ExpectedColumn
from feedgate.reading.profile import Bin, Misfit

SAME = object()


@pytest.mark.parametrize(
    ("values", "kind", "plain"),
    [
        (["0", "-7", "+5", "−3"], "integer", ["0", "-7", "5", "-3"]),
        (["9223372036854775807", "-9223372036854775808"], "integer", SAME),
        (["9223372036854775808", "1"], "decimal", SAME),
        (["1" * 39], "string", SAME),
        (["007", "12"], "string", SAME),
        (["+4791234567"], "string", SAME),
        (["912 345 678", "923 456 789"], "string", SAME),
        (["192.168.100.200"], "string", SAME),
        (["12E3", "0x1F"], "string", SAME),
        (["1,234,567", "12,34,567"], "integer", ["1234567", "1234567"]),
        ([".5", "-.25", "1.10"], "decimal", ["0.5", "-0.25", "1.1"]),
        (["0.1234567890123456789012345", "1234567890123.5"], "decimal", SAME),
        (["0." + "3" * 40], "string", SAME),
        (["1.234", "5.678"], "decimal", SAME),
        (["1,234", "0,5"], "decimal", ["1.234", "0.5"]),
        (["0,123"], "decimal", ["0.123"]),
        (["1,234", "2.5"], "decimal", ["1234", "2.5"]),
        (["1\u00a0234,50", "1 000"], "decimal", ["1234.5", "1000"]),
        (["1'234.50"], "decimal", ["1234.5"]),
        (["$1,234.50", "($5.00)", "-$2", "7.50-"], "decimal", ["1234.5", "-5", "-2", "-7.5"]),
        (["12,50 €", "-3 €"], "decimal", ["12.5", "-3"]),
        (["$5", "€5"], "string", SAME),
        (["1.5E+03", "2.5e-7", "3"], "decimal", ["1500", "0.00000025", "3"]),
        (["NaN", "-inf", "0.1"], "float", ["NaN", "-Infinity", "0.1"]),
        (["1e+300", "1.5"], "float", SAME),
        (["NaN", "9007199254740993"], "string", SAME),
        (["1e+999"], "string", SAME),
        (["1e-999"], "string", SAME),
        (["TRUE", "false", "Yes", "no"], "boolean", ["true", "false", "true", "false"]),
        (["NO"], "string", SAME),
        (["F", "T"], "string", SAME),
        (["0", "1"], "integer", SAME),
        (["20260115"], "integer", SAME),
        (["2024-02-29", "0001-01-01", "9999-12-31"], "date", SAME),
        (["2026-02-29"], "string", SAME),
        (["0000-00-00"], "string", SAME),
        (["31/01/2026", "3/4/2026"], "date", ["2026-01-31", "2026-04-03"]),
        (["1/31/2026", "3/4/2026"], "date", ["2026-01-31", "2026-03-04"]),
        (["1/1/2026", "2/2/2026"], "date", ["2026-01-01", "2026-02-02"]),
        (["28.01.26", "31.01.26"], "date", ["2026-01-28", "2026-01-31"]),
        (["12/31/99"], "date", ["1999-12-31"]),
        (
            ["5 Jan 2026", "05-JAN-26", "January 5th, 2026", "2026/1/5", "2026年1月5日"],
            "date",
            ["2026-01-05"] * 5,
        ),
        (["1.2.10", "1.3.11"], "string", SAME),
        (["9:05", "12:00 AM", "1:02:03.5 pm"], "time", ["09:05:00", "00:00:00", "13:02:03.500"]),
        (["25:00"], "string", SAME),
        (
            ["2020-03-22T23:45:00", "3/22/20 23:45", "3/22/2020 11:45 PM"],
            "timestamp",
            ["2020-03-22T23:45:00"] * 3,
        ),
        (["2026-01-15", "2026-01-15 08:00"], "timestamp", ["2026-01-15T00:00:00", "2026-01-15T08:00:00"]),
        (["2026-01-15 08:00:00.1234567"], "timestamp", ["2026-01-15T08:00:00.123456700"]),
        (["2026-01-15T01:00:00+05:30", "2026-01-14T19:30Z"], "timestamp", ["2026-01-14T19:30:00+00:00"] * 2),
        (
            ["Wed, 14 Jan 2026 19:30:00 GMT", "1/14/2026 14:30 -0500"],
            "timestamp",
            ["2026-01-14T19:30:00+00:00"] * 2,
        ),
        (["2026-01-15T08:00:00Z", "2026-01-15T08:00:00"], "string", SAME),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_values_give_their_type(read_column, values, kind, plain):
    result, column, found = read_column(values)
    assert (column.type, found) == (kind, values if plain is SAME else plain)
    assert result.errors == ()
    assert column.unique_count == len(set(found)) == len(result.parquet()["v"].unique())
    assert {column.min, column.max} <= set(found)


@pytest.mark.parametrize(
    ("values", "expected", "plain"),
    [
        (["12.0", "3.00", "1.5e+1"], "integer", ["12", "3", "15"]),
        (["1,234"], "integer", ["1234"]),
        (["912 345 678"], "integer", ["912345678"]),
        (["0", "1", "Y", "f"], "boolean", ["false", "true", "true", "false"]),
        (["20260115", "2026-01-16 00:00:00"], "date", ["2026-01-15", "2026-01-16"]),
        (["5"], "decimal", ["5"]),
        (["5", "0.1"], "float", ["5", "0.1"]),
        (["2026-01-15", "20260115083000"], "timestamp", ["2026-01-15T00:00:00", "2026-01-15T08:30:00"]),
        (["1.50", "3/4/2026", "1,234"], "string", ["1.50", "3/4/2026", "1,234"]),
        ([""], "date", [None]),
    ],
)
def test_values_that_fit_the_expected_type_have_it(read_column, values, expected, plain):
    result, column, found = read_column(values, expected)
    assert (column.type, column.misfit, found, result.found) == (expected, None, plain, [])
    assert result.parquet().num_rows == len(values)


@pytest.mark.parametrize(
    ("good", "bad", "expected", "kind"),
    [
        ("4", "4.6", "integer", "decimal"),
        ("4", "1.234", "integer", "decimal"),
        ("4", "4.00000000000000000001", "integer", "decimal"),
        ("4", "9223372036854775808", "integer", "decimal"),
        ("4", "lots", "integer", "string"),
        ("4", "007", "integer", "string"),
        ("4.5", "NaN", "decimal", "float"),
        ("$4.50", "€4.50", "decimal", "string"),
        ("4", "9007199254740993", "float", "integer"),
        ("1", "2", "boolean", "integer"),
        ("2026-01-15", "2026-01-15 08:00", "date", "timestamp"),
        ("31/01/2026", "31/02/2026", "date", "string"),
        ("2026-01-15 08:00", "2026-01-15 08:00Z", "timestamp", "string"),
    ],
)
@pytest.mark.parametrize("before", [0, 2500])
def test_one_cell_changes_the_type_and_is_named(read_column, any_blocks, good, bad, expected, kind, before):
    result, column, _ = read_column([good] * before + [bad] + [good] * 5, expected)
    assert (column.type, column.misfit) == (kind, Misfit(expected, 1, (before + 2,), (bad,)))
    assert (column.unique_count, column.null_count, result.found) == (2, 0, [])


def test_a_column_that_is_almost_one_type_says_so_without_quoting_it(read_column, any_blocks):
    result, column, _ = read_column([*range(2500), "about 12", 7, "Anna"])
    assert (column.type, column.min, column.max, column.unique_count) == ("string", "0", "about 12", 2502)
    assert column.misfit == Misfit("integer", 2, (2502, 2504), ("about 12", "Anna"))
    message = result.problem("mixed_types").message
    assert "lines 2502 and 2504 (shaped like aaaaa 99)" in message
    assert "about" not in message


@pytest.mark.parametrize("values", [["a", "b", "1"], ["01234", *map(str, range(10001, 10020))]])
def test_text_and_codes_are_not_almost_numbers(read_column, values):
    result, column, _ = read_column(values)
    assert (column.type, column.misfit, result.found) == ("string", None, [])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("k,v\na,31/01/2026\nb,01/31/2026\n", "mixed_types"),
        ("k,v\na,n/a\nb,n/a\nc,5\n", "mixed_types"),
        ("k,v\na,12%\nb,5.5%\n", "units_in_cells"),
        ("k,v\na,£12\n", "currency_symbol"),
        ("k,v\na,12.0\nb,3.0\n", "whole_decimals"),
        ("k,v\na,4.00638E+12\n", "shortened_numbers"),
        ("k,order_date\na,46037\n", "serial_dates"),
        ("k,v\na,1/31/55\n", "two_digit_years"),
    ],
)
def test_a_doubtful_spelling_is_named(read, text, code):
    assert [problem.code for problem in read(text).problems] == [code]


def test_only_declared_words_are_null(read):
    text = "country,qty\nNA,3\nNZ,NA\n,1\n"
    assert [(c.type, c.null_count, c.unique_count) for c in read(text).columns] == [
        ("string", 1, 2),
        ("string", 0, 3),
    ]
    assert read(text, null_words=("NA",)).rows == [[None, "3"], ["NZ", None], [None, "1"]]
    only_qty = [ExpectedColumn("qty", ("Quantity", "QTY"), null_words=("NA",))]
    assert read(text, only_qty).rows == [["NA", "3"], ["NZ", None], [None, "1"]]


@pytest.mark.parametrize(
    ("value", "separator", "option", "kind", "readings"),
    [
        ("03/04/2026", ",", "date_order", "date", {"dmy": "2026-04-03", "mdy": "2026-03-04"}),
        ("15-06-05", ",", "date_order", "date", {"dmy": "2005-06-15", "ymd": "2015-06-05"}),
        ("1,234", ",", "decimal_mark", "decimal", {".": "1234", ",": "1.234"}),
        ("1.234", ";", "decimal_mark", "decimal", {".": "1.234", ",": "1234"}),
    ],
)
def test_what_cannot_be_decided_names_its_choices(read_column, value, separator, option, kind, readings):
    result, column, found = read_column([value], separator=separator)
    (error,) = result.errors
    assert (error.code, error.column, error.line, error.choices) == (
        f"ambiguous_{option}",
        "v",
        2,
        tuple(readings),
    )
    assert (column.type, found, column.min) == (kind, [value], None)
    for choice, plain in readings.items():
        result, column, found = read_column([value], separator=separator, **{option: choice})
        assert (found, result.errors, getattr(column, option)) == ([plain], (), None)


def test_a_late_value_settles_the_whole_column_whatever_was_chosen(read_column, any_blocks):
    _, column, found = read_column(["03/04/2026"] * 2500 + ["12/31/2026"], date_order="dmy")
    assert (found[0], column.min, column.date_order) == ("2026-03-04", "2026-03-04", "mdy")
    _, column, found = read_column(["1,234"] * 2500 + ["2,5"], decimal_mark=".")
    assert (found[0], column.min, column.scale, column.decimal_mark) == ("1.234", "1.234", 3, ",")


def test_other_columns_are_evidence(read):
    result = read("from;to;price;qty\n3/4/2026;4/30/2026;2,5;1.234\n")
    assert result.rows == [["2026-03-04", "2026-04-30", "2.5", "1234"]]
    assert [(c.date_order or c.decimal_mark) for c in result.columns] == [None, "mdy", ",", None]
    assert read("a,b,c\n3/4/2026,4/30/2026,30/4/2026\n").found == [("ambiguous_date_order", 2)]


def test_a_column_may_be_empty_for_a_long_time(read_column, any_blocks):
    _, column, _ = read_column([""] * 30_000 + ["anna@example.com"])
    assert (column.type, column.null_count, column.sensitive) == ("string", 30_000, True)


def test_equal_values_count_once_and_close_ones_twice(read_column):
    values = ["1.5", "1.50", "15e-1", "0", "-0.0", "12345678901234567890.1", "12345678901234567890.2"]
    _, column, _ = read_column(values)
    assert (column.unique_count, column.min, column.max) == (4, "0", values[-1])


@pytest.mark.parametrize(
    "spell", [str, "{}.25".format, "customer {:x} ".format, ("x" * 70 + "{}" + "y" * 70).format]
)
def test_distinct_counts_are_exact_to_ten_thousand_and_close_beyond(read_column, spell):
    _, column, _ = read_column([spell(n % 10_000) for n in range(12_000)])
    assert (column.unique_count, column.unique_exact) == (10_000, True)
    _, column, _ = read_column([spell(n % 25_000) for n in range(30_000)])
    assert (column.unique_count, column.unique_exact) == (pytest.approx(25_000, rel=0.02), False)


def test_a_small_file_is_summarised_from_all_rows(read_column):
    result, column, _ = read_column(["10", "10", "12", "", "9"])
    assert result.sampled_rows == 5
    assert column.top_values == (("10", 2), ("12", 1), ("9", 1))
    assert column.shapes == (("99", 3), ("9", 1))
    assert column.histogram == (Bin("9", "10", 1), Bin("10", "11", 2), Bin("11", "12", 0), Bin("12", "13", 1))


def test_a_large_file_is_sampled_from_end_to_end(read):
    result = read("n,side\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(600_000)))
    assert result.sampled_rows == pytest.approx(10_000, abs=10)
    assert [bin.count for bin in result.columns[0].histogram] == pytest.approx([10_000 / 12] * 12, rel=0.2)
    assert dict(result.columns[1].top_values) == pytest.approx({"a": 5000, "b": 5000}, rel=0.05)


@pytest.mark.parametrize(
    ("name", "values", "meaning", "sensitive"),
    [
        ("contact", ["anna@example.com"], "email", True),
        ("email_count", ["3"], "numeric", False),
        ("note", ["call", "later", "anna@example.com"], "text", True),
        ("reach", ["+47 912 34 567"], "phone", True),
        ("Mobile", ["91234567"], "phone", True),
        ("link", ["https://example.com/a"], "url", False),
        ("zip", ["01234", "90210"], "postcode", True),
        ("area", ["SW1A 1AA"], "postcode", True),
        ("market", ["NO", "SE", "NA"], "country", False),
        ("state", ["CA", "DE", "GA"], "text", False),
        ("Country", ["Norway"], "country", False),
        ("unit", ["EUR", "USD"], "currency", False),
        ("ref", ["4111111111111111"], "card_number", True),
        ("size", ["4111111111111112"], "numeric", False),
        ("account", ["GB82 WEST 1234 5698 7654 32"], "iban", True),
        ("account", ["GB83 WEST 1234 5698 7654 32"], "text", False),
        ("VendorID", ["1"], "identifier", False),
        ("paid", ["1"], "numeric", False),
        ("number_of_orders", ["1"], "numeric", False),
        ("date_of_birth", ["1990-01-15"], "temporal", True),
        ("LastName", ["Berg"], "text", True),
    ],
)
def test_meaning_comes_from_values_and_whole_words(read, name, values, meaning, sensitive):
    (column,) = read("\n".join([name, *values])).columns
    assert (column.semantic_type, column.sensitive) == (meaning, sensitive)


@pytest.mark.parametrize("odd", ["a", "a\0", "é" * 32, "é" * 33, "😀", "m" * 8])
def test_text_is_ordered_and_counted_by_every_byte(read_column, any_blocks, odd):
    values = [f"m{'m' * (n % 20)}{n % 150}x" for n in range(600)] + [odd, odd + "\0" * (odd == "a\0")]
    _, column, _ = read_column(values)
    assert (column.min, column.max, column.unique_count) == (min(values), max(values), len(set(values)))


def test_the_misfits_of_a_column_of_few_values_are_counted_row_by_row(read_column, any_blocks):
    _, column, _ = read_column([*[1, 2, 3] * 1500, "<=5", 2, "<=5"])
    assert column.misfit == Misfit("integer", 2, (4502, 4504), ("<=5", "<=5"))
