"""The twelve rules of the rules benchmark, for each tool. Each gives how many rows break each rule.

Run: python -m benchmarks.rule_checkers TOOL FILE ROWS
"""

import json
import sys
import time
from collections import Counter
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

STATUSES, CURRENCIES = ["new", "paid", "shipped", "cancelled"], ["EUR", "GBP", "USD"]
SKU, FIRST_DAY = "K-[0-9]{5}", date(2025, 1, 1)
TYPES = {
    "order_id": "integer",
    "customer": "string",
    "sku": "string",
    "status": "string",
    "currency": "string",
    "country": "string",
    "quantity": "integer",
    "amount": "decimal",
    "ordered_on": "date",
    "shipped_on": "date",
}
work_seconds = 0.0


@contextmanager
def work():
    """What is left of a tool's time once its imports are done."""
    global work_seconds
    started = time.perf_counter()
    yield
    work_seconds = time.perf_counter() - started


def contract(rows):
    from feedgate.contracts.model import Column, Contract
    from feedgate.contracts.rules.model import Rule

    def rule(kind, *columns, **fields):
        return Rule(name=":".join((kind, *columns[:1])), kind=kind, columns=columns, action="warn", **fields)

    rules = (
        rule("unique", "order_id"),
        rule("not_null", "customer"),
        rule("not_null", "status"),
        rule("range", "quantity", minimum=1, maximum=99),
        rule("range", "amount", minimum=0, maximum=10_000),
        rule("range", "ordered_on", minimum=str(FIRST_DAY)),
        rule("allowed_values", "status", values=STATUSES),
        rule("allowed_values", "currency", values=CURRENCIES),
        rule("pattern", "sku", pattern=SKU),
        rule("length", "country", minimum=2, maximum=2),
        rule("comparison", "shipped_on", "ordered_on", operator=">="),
        rule("row_count", minimum=rows),
    )
    columns = tuple(Column(key=name, name=name, type=kind) for name, kind in TYPES.items())
    return Contract(feed="bench.orders", columns=columns, rules=rules)


def feedgate(path, rows):
    """As a delivery is judged: prove the dialect and types, profile, write the clean file, run the rules."""
    import tempfile
    from datetime import UTC

    import pyarrow.parquet  # noqa: F401

    import feedgate.contracts.rules.engine  # noqa: F401
    from feedgate.actions.workspace import open_workspace
    from feedgate.intake import clean
    from feedgate.intake.examining import Examiner
    from feedgate.ledger.records import Arrival
    from feedgate.settings import Settings

    agreed, now = contract(rows), datetime.now(UTC)
    arrival = Arrival(id="bench", origin=path.name, arrived_at=now, data_date=now.date())
    with work(), tempfile.TemporaryDirectory() as store:
        workspace = open_workspace(Settings(store=store))
        with (
            Examiner(workspace) as examiner,
            clean.read_under(workspace, agreed, path, for_parquet=True) as reading,
        ):
            return {
                result.rule: result.failed for result in examiner.examine(reading, agreed, arrival, [])[0]
            }


def feedgate_engine(path, rows):
    """The work that the peers do, and no more: parse with the types given, and run the rules."""
    import pyarrow  # noqa: F401

    from feedgate.contracts.rules.engine import run_rules
    from feedgate.core.database import connect_offline

    rules, names = (
        contract(rows).rules,
        {"string": "VARCHAR", "integer": "BIGINT", "decimal": "DECIMAL(18, 2)"},
    )
    types = {name: names.get(kind, kind) for name, kind in TYPES.items()}
    with work():
        table = connect_offline().sql(
            f"FROM read_csv('{path}', header = true, auto_detect = false, columns = {types})"
        )
        return {result.rule: result.failed for result in run_rules(rules, table)}


def _pandera_schema(pa, first_day, ships_after_order, **unique):
    def column(*checks, **options):
        return pa.Column(None, list(checks), **{"nullable": True, **options})

    return pa.DataFrameSchema(
        {
            "order_id": column(unique=True, **unique),
            "customer": column(nullable=False),
            "status": column(pa.Check.isin(STATUSES), nullable=False),
            "quantity": column(pa.Check.in_range(1, 99)),
            "amount": column(pa.Check.in_range(0, 10_000)),
            "ordered_on": column(pa.Check.ge(first_day)),
            "currency": column(pa.Check.isin(CURRENCIES)),
            "sku": column(pa.Check.str_matches(f"^{SKU}$")),
            "country": column(pa.Check.str_length(2, 2)),
        },
        checks=[pa.Check(ships_after_order, error="comparison")],
    )


def _pandera_counts(cases, short_by):
    """`cases` are a column, a check and a row each. A check of the whole table lists its row once for each column."""
    kinds = {
        "field_uniqueness": "unique",
        "not_nullable": "not_null",
        "in_range": "range",
        "greater_than_or_equal_to": "range",
        "isin": "allowed_values",
        "str_matches": "pattern",
        "str_length": "length",
    }
    named = {
        (
            "comparison:shipped_on"
            if check == "comparison"
            else f"{kinds[check.partition('(')[0]]}:{column}",
            row,
        )
        for column, check, row in cases
    }
    return Counter(name for name, _ in named) | Counter(row_count=short_by)


def pandera_pandas(path, rows):
    import pandas as pd
    import pandera.pandas as pa

    schema = _pandera_schema(
        pa, pd.Timestamp(FIRST_DAY), lambda t: t.shipped_on >= t.ordered_on, report_duplicates="exclude_first"
    )
    with work():
        days = dict.fromkeys(("ordered_on", "shipped_on"), "datetime64[s]")
        table = pd.read_csv(path, engine="pyarrow", dtype=days)
        try:
            schema.validate(table, lazy=True, inplace=True)
        except pa.errors.SchemaErrors as errors:
            cases = errors.failure_cases[["column", "check", "index"]].itertuples(index=False)
            return _pandera_counts(cases, max(0, rows - len(table)))
    return {}


def pandera_polars(path, rows):
    import pandera.polars as pa
    import polars as pl

    schema = _pandera_schema(
        pa, FIRST_DAY, lambda t: t.lazyframe.select(pl.col("shipped_on") >= pl.col("ordered_on"))
    )
    types = {"string": pl.String, "integer": pl.Int64, "decimal": pl.Float64, "date": pl.Date}
    with work():
        table = pl.read_csv(path, schema={name: types[kind] for name, kind in TYPES.items()})
        try:
            schema.validate(table, lazy=True)
        except pa.errors.SchemaErrors as errors:
            cases = errors.failure_cases.select("column", "check", "index").iter_rows()
            counts = _pandera_counts(cases, max(0, rows - len(table)))
            counts["unique:order_id"] //= 2  # It names both rows of a pair, and the file has only pairs.
            return counts
    return {}


def frictionless(path, rows):
    import frictionless as fr

    class ShipsAfterOrder(fr.Check):  # Much quicker than its own row_constraint, which interprets a formula.
        Errors = [fr.errors.RowConstraintError]

        def validate_row(self, row):
            if row["shipped_on"] < row["ordered_on"]:
                yield fr.errors.RowConstraintError.from_row(row, note="comparison")

    constraints = {
        "order_id": {"unique": True},
        "customer": {"required": True},
        "status": {"required": True, "enum": STATUSES},
        "quantity": {"minimum": 1, "maximum": 99},
        "amount": {"minimum": 0, "maximum": 10_000},
        "ordered_on": {"minimum": str(FIRST_DAY)},
        "currency": {"enum": CURRENCIES},
        "sku": {"pattern": SKU},
        "country": {"minLength": 2, "maxLength": 2},
    }
    kinds = {"required": "not_null", "minimum": "range", "maximum": "range", "enum": "allowed_values"}
    kinds |= {"pattern": "pattern", "minLength": "length", "maxLength": "length"}
    fields = [
        {"name": name, "type": kind.replace("decimal", "number"), "constraints": constraints.get(name, {})}
        for name, kind in TYPES.items()
    ]
    with work():
        resource = fr.Resource(
            path.name, basepath=str(path.parent), schema=fr.Schema.from_descriptor({"fields": fields})
        )
        [task] = resource.validate(fr.Checklist(checks=[ShipsAfterOrder()]), limit_errors=rows).tasks
        counts = Counter(row_count=max(0, rows - task.stats["rows"]))
        for error in task.errors:
            if error.type == "row-constraint":
                counts["comparison:shipped_on"] += 1
            else:
                kind = "unique" if error.type == "unique-error" else kinds[error.note.split('"')[1]]
                counts[f"{kind}:{error.field_name}"] += 1
        return counts


if __name__ == "__main__":
    found = globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
    print(
        json.dumps(
            {"seconds": work_seconds, "failed": {rule: count for rule, count in found.items() if count}}
        )
    )
