from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet
from pydantic import ValidationError

from feedgate.contracts.history import describe_edit, merge
from feedgate.contracts.model import Column, Contract
from feedgate.contracts.rules.engine import KEPT_ROWS, Engine, Surroundings, run_rules
from feedgate.contracts.rules.model import Rule
from feedgate.contracts.rules.positions import unpack
from feedgate.contracts.rules.typed_values import as_stored
from feedgate.core.database import connect_offline
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.formats import export_contract
from feedgate.reading.options import ReadOptions
from tests.mapping.support import import_contract


def table(name="rows", **columns):
    parquet.write_table(pa.table(columns), path := Path(f"{name}.parquet"))
    return path


def rule(kind, *columns, **fields):
    return Rule(**{"name": kind, "kind": kind, "columns": columns, **fields})


@pytest.fixture(scope="module")
def engine():
    with Engine() as running:
        yield running


def at(day, hour=0, zone=None):
    return datetime(2026, 1, day, hour, tzinfo=zone)


CENTS = pa.decimal128(38, 2)


@pytest.mark.parametrize(
    ("tested", "cells", "failing"),
    [
        (rule("not_null", "a"), [1, None, 0], [1]),
        (rule("not_null", "a"), pa.nulls(2), [0, 1]),
        (rule("unique", "a"), ["x", "y", "x", None, None, "x", "X"], [2, 5]),
        (rule("unique", "a"), pa.nulls(2), []),
        (rule("range", "a", minimum="-1", maximum="2"), [-2, -1, 2, 3, None], [0, 3]),
        (rule("range", "a", minimum="0.5", maximum="1.5"), [0, 1, 2, 2**63 - 1], [0, 2, 3]),
        (rule("range", "a", maximum="9007199254740992"), [2**53, 2**53 + 1], [1]),
        (
            rule("range", "a", maximum="0.105"),
            pa.array(map(Decimal, ("0.10", "0.11", "1e35")), CENTS),
            [1, 2],
        ),
        (rule("range", "a", minimum="0.1", maximum="0.3"), [0.1, 0.3, 0.31, float("nan")], [2, 3]),
        (rule("range", "a", maximum="2026-01-02"), [at(2, 23), at(3)], [1]),
        (rule("range", "a", minimum="2026-01-02 09:00"), [at(2, 8, UTC), at(2, 9, UTC)], [0]),
        (
            rule("range", "a", minimum="2026-01-02 09:00"),
            pa.array([at(2, 8), at(2, 9)], pa.timestamp("ns")),
            [0],
        ),
        (rule("range", "a", minimum="09:00"), [time(8), time(9)], [0]),
        (rule("range", "a", minimum="1"), pa.nulls(2), []),
        (rule("allowed_values", "a", values=("it's", "b")), ["it's", "B", None], [1]),
        (rule("allowed_values", "a", values=("1.5", "3")), [1, 2, 3], [0, 1]),
        (rule("allowed_values", "a", values=("Yes",)), [True, False], [1]),
        (rule("pattern", "a", pattern=r"K-\d+|x'"), ["K-1", "aK-1", "K-1b", "x'", None], [1, 2]),
        (rule("pattern", "a", pattern=r"\w+[\w-]\\w?"), ["Mü-\\", "Müß\\w", "M -\\"], [2]),
        (rule("pattern", "a", pattern="Ä[0-9]", ignore_case=True), ["ä1", "Ä1", "a1"], [2]),
        (rule("allowed_values", "a", values=("Ärger",), ignore_case=True), ["äRGER", "Arger", None], [1]),
        (rule("unique", "a", ignore_case=True), ["Ä@x", None, "ä@X", "a@x"], [2]),
        (rule("length", "a", minimum="2", maximum="3"), ["é", "éé", "ééé", "abcd", None], [0, 3]),
        (rule("sql", sql="select * from data where a > 1 and 'éé;' > ''; -- large"), [1, 2, 3], [1, 2]),
        (rule("sql", sql="from data, range(3) where a = 2 -- two"), [1, 2], [1]),
    ],
)
def test_a_rule_finds_exactly_the_rows_that_break_it(engine, tested, cells, failing):
    [result] = engine.run([tested], table(a=cells))
    assert (result.outcome, result.failed) == ("breached" if failing else "passed", len(failing)), result.note
    assert unpack(result.rows).tolist() == failing


def test_rules_over_several_columns_with_awkward_names(engine):
    rows = table(**{"file_row_number": [5, 5, 5, 9], 'b"': [1, 7, 1, None]})
    rules = [
        rule("unique", "file_row_number", 'b"'),
        rule("comparison", "file_row_number", 'b"', operator=">"),
    ]
    assert [unpack(result.rows).tolist() for result in engine.run(rules, rows)] == [[2], [1]]


def test_a_date_compared_with_a_timestamp_takes_in_its_whole_day(engine):
    rows = table(sent=[at(2, 23), at(3)], due=[date(2026, 1, 2)] * 2)
    [result] = engine.run([rule("comparison", "sent", "due", operator="<=")], rows)
    assert unpack(result.rows).tolist() == [1]


def test_a_look_up_can_ignore_letter_case(engine):
    around = Surroundings(rows_of_feed=lambda *_: [table("theirs", id=["aB"])])
    exact = rule("reference", "a", feed="crm.people", feed_columns=("id",))
    results = engine.run([exact, exact.but(ignore_case=True)], table(a=["Ab", "c"]), around)
    assert [result.failed for result in results] == [2, 1]


@pytest.mark.parametrize(
    ("column", "typed", "stored"),
    [
        ({"type": "decimal", "decimal_mark": ","}, "-1.234,50", "-1234.50"),
        ({"type": "decimal", "decimal_mark": ","}, "2.5", "2.5"),
        ({"type": "decimal", "decimal_mark": ","}, "0.125", "0.125"),
        ({"type": "integer"}, "10,000", "10000"),
        ({"type": "decimal"}, "1,5", "1,5"),
        ({"type": "date", "date_order": "dmy"}, "1.2.2026", "2026-02-01"),
        ({"type": "timestamp", "date_order": "mdy"}, "1/2/2026 9:30", "2026-01-02 09:30"),
        ({"type": "date"}, "1/2/2026", "1/2/2026"),
        ({"type": "string"}, "A\u0308 1,000", "Ä 1,000"),
    ],
)
def test_a_bound_may_be_typed_as_the_columns_files_write_it(column, typed, stored):
    assert as_stored(typed, Column(key="a", name="a", **column), ReadOptions()) == stored


def test_a_bound_that_can_be_read_in_two_ways_is_refused():
    with pytest.raises(InvalidRequestError, match="Write 1000 or 1,000"):
        as_stored("1.000", Column(key="a", name="a", type="decimal"), ReadOptions(decimal_mark=","))


def test_other_deliveries_and_other_feeds_are_looked_in(engine):
    around = Surroundings(
        earlier=lambda: [table("one", a=[1]), table("two", b=[2])],
        other_deliveries=lambda _: [table("one", a=[1]), table("two", b=[2])],
        rows_of_feed=lambda feed, _: [table("ids", id=["2", "3"])] if feed == "crm.people" else [],
    )
    rules = [
        rule("unique", "a", across_deliveries=True),
        rule("reference", "a", feed="crm.people", feed_columns=("id",)),
        rule("sql", sql="select * from data where a > (select max(a) from earlier) + 2"),
        rule("reference", "a", feed="crm.nobody", feed_columns=("id",)),
    ]
    results = engine.run(rules, table(a=[1, 2, 2, 4, None]), around)
    assert [unpack(result.rows).tolist() for result in results[:3]] == [[0, 2], [0, 3], [3]]
    assert results[3].outcome == "not_run"


@pytest.mark.parametrize(
    ("cells", "zone", "outcome"),
    [
        ([at(1), at(9, 12)], "UTC", "passed"),
        ([at(9, 11)], "UTC", "breached"),
        ([at(9, 11)], "America/New_York", "passed"),
        ([at(9, 11, UTC)], "America/New_York", "breached"),
        ([date(2026, 1, 9)], "UTC", "passed"),
        ([date(2026, 1, 8)], "UTC", "breached"),
        (pa.nulls(1), "UTC", "breached"),
    ],
)
def test_freshness_is_the_age_of_the_newest_value(engine, cells, zone, outcome):
    [result] = engine.run(
        [rule("freshness", "a", hours=24)], table(a=cells), Surroundings(at(10, 12, UTC), zone)
    )
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("tested", "outcome"),
    [
        (rule("range", "a", minimum="7", tolerance=7), "tolerated"),
        (rule("range", "a", minimum="8", tolerance=7), "breached"),
        (rule("range", "a", minimum="7", tolerance=0.7, tolerance_in="percent"), "tolerated"),
        (rule("range", "a", minimum="8", tolerance=0.7, tolerance_in="percent"), "breached"),
        (rule("row_count", minimum="1000", maximum="1000"), "passed"),
        (rule("row_count", maximum="999"), "breached"),
        (rule("row_count", minimum="1100", tolerance=10, tolerance_in="percent"), "tolerated"),
        (rule("sql", sql="select a % 2 from data group by 1", tolerance=1), "breached"),
    ],
)
def test_a_tolerance_is_exact(engine, tested, outcome):
    assert engine.run([tested], table(a=range(1000)))[0].outcome == outcome


def test_a_rule_that_cannot_run_stops_no_other_and_quotes_no_cell(engine):
    rules = [
        rule("range", "a", minimum="1"),
        rule("range", "b", minimum="1,5"),
        rule("pattern", "a", pattern="(?=x)"),
        rule("comparison", "a", "b", operator="="),
        rule("unique", "gone"),
        rule("freshness", "a", hours=1),
        rule("sql", sql="select * from data where a::int > 1"),
        rule("sql", sql="select * from data where error(a)"),
        rule("sql", sql="select a from data", action="set_aside"),
        rule("sql", sql="select 99 as _row"),
        rule("not_null", "a"),
    ]
    results = engine.run(rules, table(a=["private"], b=[1]))
    assert [result.outcome for result in results] == ["not_run"] * 10 + ["passed"]
    assert all(result.note and "private" not in result.model_dump_json() for result in results[:-1])


def test_a_relation_keeps_every_row_to_set_aside_and_the_first_few_of_the_rest():
    rows = connect_offline().sql("select range as a from range(300000)")
    rules = [rule("range", "a", maximum="9", action=action) for action in ("set_aside", "warn")]
    aside, warned = run_rules(rules, rows)
    assert unpack(aside.rows).tolist() == list(range(10, 300_000))
    assert (warned.failed, unpack(warned.rows).tolist()) == (299_990, list(range(10, 10 + KEPT_ROWS)))


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "range", "columns": ["a"]},
        {"kind": "not_null"},
        {"kind": "not_null", "columns": ["a"], "pattern": "x"},
        {"kind": "length", "columns": ["a"], "minimum": "1) OR (true"},
        {"kind": "row_count", "minimum": 5, "maximum": 4},
        {"kind": "row_count", "minimum": 5, "action": "set_aside"},
        {"kind": "reference", "columns": ["a"], "feed": "crm.people"},
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(fields):
    with pytest.raises(ValidationError):
        Rule(name="x", **fields)


CONTRACT = Contract(feed="crm.orders", columns=(Column(key="a", name="A", type="string"),))


@pytest.mark.parametrize("format", ["feedgate", "odcs", "frictionless"])
def test_rules_survive_export_and_import(format):
    rules = (
        rule("range", "a", minimum="1.10", maximum="2026-01-01", tolerance=0.5, tolerance_in="percent"),
        rule("allowed_values", "a", values=("no", "007", "null"), action="set_aside"),
        rule("sql", sql="select *\nfrom data -- 'x'"),
    )
    contract = CONTRACT.but(rules=rules)
    assert import_contract(export_contract(contract, format)) == contract


def test_two_stewards_edits_of_rules_are_both_kept():
    old, mine, theirs = rule("unique", "a"), rule("not_null", "a"), rule("row_count", minimum="1")
    base = CONTRACT.but(rules=(old,))
    merged = merge(base, base.but(rules=(mine,)), base.but(rules=(old, theirs)))
    assert merged.rules == (theirs, mine)
    assert describe_edit(base, base.but(rules=(mine,))) == (
        "Added the rule “not_null”",
        "Removed the rule “unique”",
    )
