"""Turns a scanned column into its profile and its problems."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from feedgate.core.column_names import column_key
from feedgate.core.masking import shape
from feedgate.core.problems import Problem
from feedgate.core.words import listed
from feedgate.reading import summary
from feedgate.reading.arrays import texts_at
from feedgate.reading.cells import Cells
from feedgate.reading.codes import problem, shortened
from feedgate.reading.column_scan import ColumnScan
from feedgate.reading.inference import FAMILIES, NULL_LIKE, STRING, family_of
from feedgate.reading.options import DateOrder, DecimalMark
from feedgate.reading.profile import ColumnProfile, Misfit
from feedgate.reading.semantics import classify

_VALUES_CLASSIFIED = 50
_ALMOST = 0.8
_PLURALS = {"integer": "whole numbers", "decimal": "numbers", "float": "numbers", "boolean": "true or false"}
_ORDER_WORDS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}
_WITH_UNIT = re.compile(
    r"-?[\d.,]*\d ?(%|°[CF]?|[kmc]?[glm]|lbs?|oz|pcs|[A-Z]{3})|([$€£¥]|[A-Z]{3} )-?\d[\d.,]*"
)
_DATE_NAME = re.compile(
    r"(^|_)(date|datum|day|dob|timestamp)($|_)|_(on|at)$|^(creat|updat|modifi|receiv|shipp|deliver|post|issu)ed$"
)


def column_profile(name: str, scan: ColumnScan, sample: Cells, row_count: int) -> ColumnProfile:
    form, facts, tally = scan.verdict.format, scan.verdict.facts, scan.tally
    counted = summary.Counted(sample.array)
    spread = np.arange(0, len(counted.texts), len(counted.texts) // _VALUES_CLASSIFIED + 1)
    meaning, sensitive = classify(name, form.type, texts_at(counted.texts, spread))
    profile = ColumnProfile(
        name, column_key(name), form.type, meaning, sensitive, row_count - scan.value_count
    )
    if tally is None:
        return profile
    family, proven = FAMILIES[form.syntax.family], scan.verdict.proven
    low, high = (
        (None, None)
        if tally.low is None
        else shortened([family.plain(v, form) for v in (tally.low, tally.high)])
    )
    undecided, is_number = bool(scan.verdict.open_choices), form.syntax.family == "number"
    return replace(
        profile,
        unique_count=min(tally.distinct.count(), scan.value_count),
        unique_exact=tally.distinct.exact,
        min=None if undecided else low,
        max=None if undecided else high,
        scale=facts.scale if form.type == "decimal" else 0,
        zoned=form.syntax.family == "zoned",
        date_order=None if is_number else cast(DateOrder | None, proven),
        decimal_mark=cast(DecimalMark | None, proven) if "comma" in facts.traits or proven == "," else None,
        misfit=tally.misfit if scan.hints.expected != "unknown" or _is_almost(scan) else None,
        unit=form.unit or None,
        top_values=summary.top_values(sample, counted, STRING if undecided else form),
        shapes=summary.shapes(sample),
        histogram=() if undecided else summary.histogram(sample, form),
    )


def _is_almost(scan: ColumnScan) -> bool:
    misfit = scan.tally.misfit if scan.tally else None
    if not misfit or not misfit.count or misfit.count == scan.value_count:
        return False
    if all(value.isascii() and value.isdigit() for value in misfit.values) and misfit.type == "integer":
        return False  # Codes, some of which start with a zero.
    if all(value.casefold() in NULL_LIKE for value in misfit.values):
        return True
    if all(map(family_of, misfit.values)):
        return misfit.count <= scan.value_count / 2  # Spellings that contradict each other.
    return misfit.count <= (1 - _ALMOST) * scan.value_count or (misfit.count == 1 and scan.value_count > 2)


def column_problems(column: ColumnProfile, scan: ColumnScan, sample: Cells) -> Iterator[Problem]:
    name, traits, choices = column.name, scan.verdict.facts.traits, scan.verdict.open_choices
    unexpected = scan.hints.expected == "unknown"
    if choices and scan.verdict.format.syntax.family == "number":
        yield problem("ambiguous_decimal_mark", [scan.first_line], column=name, choices=choices)
    elif choices:
        readings = listed([_ORDER_WORDS[order] for order in choices], joint="or")
        yield problem(
            "ambiguous_date_order", [scan.first_line], column=name, choices=choices, readings=readings
        )
    if column.misfit and unexpected:
        yield _mixed_types(name, column.misfit)
    elif column.type == "string" and unexpected and _has_units(sample):
        yield problem("units_in_cells", column=name)
    if column.unit:
        yield problem("currency_symbol", column=name, unit=column.unit)
    if column.type == "decimal" and unexpected and "point_written" in traits and "fraction" not in traits:
        yield problem("whole_decimals", column=name)
    if "shortened" in traits:
        yield problem("shortened_numbers", column=name)
    if "two_digit_year" in traits:
        yield problem("two_digit_years", column=name)
    dated = scan.hints.expected in ("date", "timestamp") or (unexpected and _DATE_NAME.search(column.key))
    if dated and column.type in ("integer", "decimal") and _within_serial_dates(column):
        yield problem("serial_dates", column=name)


def _has_units(sample: Cells) -> bool:
    return len(sample) > 0 and all(
        len(t) < 50 and _WITH_UNIT.fullmatch(t) for t in sample.array[:20].to_pylist()
    )


def _within_serial_dates(column: ColumnProfile) -> bool:
    """From 1954 to 2064."""
    return 20_000 < float(column.min or 0) <= float(column.max or 0) < 60_000


def _mixed_types(name: str, misfit: Misfit) -> Problem:
    first = misfit.values[0]
    cause, remedy = f"shaped like {shape(first)}", "Please correct those cells, or leave them empty."
    if first.casefold() in NULL_LIKE:
        cause, remedy = "a word for a missing value", "If it means empty, add it to the null words."
    elif re.fullmatch(r"#[A-Z/0]+[!?]?|#+", first):
        cause = "a spreadsheet's error value"
    elif family_of(first):
        cause, remedy = (
            f"shaped like {shape(first)}, which contradicts the rest",
            "Please write them all one way.",
        )
    elif any(character.isdigit() and not character.isascii() for character in first):
        cause = "full-width or other non-ASCII digits"
    kind = _PLURALS.get(misfit.type, misfit.type + "s")
    return problem(
        "mixed_types",
        misfit.lines,
        count=misfit.count,
        column=name,
        values=misfit.values,
        kind=kind,
        cause=cause,
        remedy=remedy,
    )
