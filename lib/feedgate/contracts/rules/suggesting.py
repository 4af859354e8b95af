"""Rules that a feed's recent files have all kept."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

from feedgate.contracts.model import Column, Contract
from feedgate.contracts.rules.model import Kind, Rule
from feedgate.contracts.rules.words import proposed_name
from feedgate.core.words import counted
from feedgate.reading.profile import ColumnProfile, Profile

FEWEST_FILES, FEWEST_ROWS = 3, 50
_MOST_CATEGORIES = 10
_CLASSES = {"9": "[0-9]", "A": "[A-Z]"}
_FIRST: tuple[Kind, ...] = (
    "unique",
    "allowed_values",
    "row_count",
    "range",
    "freshness",
    "pattern",
    "not_null",
)

Idea = tuple[Kind, dict[str, Any], str]


@dataclass(frozen=True, slots=True)
class Suggestion:
    rule: Rule  # It only warns: how much it matters is the steward's to say.
    why: str


def suggest(contract: Contract, files: Sequence[tuple[date, Profile]]) -> list[Suggestion]:
    """`files` are passed ones, each with its data date. The most telling rules come first."""
    files = [(day, profile) for day, profile in files if profile.row_count]
    if len(files) < FEWEST_FILES or sum(profile.row_count for _, profile in files) < FEWEST_ROWS:
        return []
    seen: dict[str, list[tuple[date, int, ColumnProfile]]] = {column.key: [] for column in contract.columns}
    for day, profile in files:
        for position, column in contract.match([found.name for found in profile.columns]).items():
            seen[column.key].append((day, profile.row_count, profile.columns[position]))
    ideas: list[tuple[Sequence[Column], Idea]] = [
        ((), _row_count([profile.row_count for _, profile in files]))
    ]
    for column in contract.columns:
        if len(seen[column.key]) >= FEWEST_FILES:
            ideas += [((column,), idea) for idea in _ideas(column, seen[column.key])]
    covered = {(rule.kind, rule.columns) for rule in contract.rules}
    covered |= {
        (rule.kind, (key,)) for rule in contract.rules if rule.kind == "not_null" for key in rule.columns
    }
    suggestions, taken = [], [rule.name for rule in contract.rules]
    for columns, (kind, fields, why) in sorted(ideas, key=lambda idea: _FIRST.index(idea[1][0])):
        if (kind, keys := tuple(column.key for column in columns)) not in covered:
            taken.append(proposed_name(kind, [column.name for column in columns], taken))
            suggestions.append(
                Suggestion(Rule(name=taken[-1], kind=kind, columns=keys, action="warn", **fields), why)
            )
    return suggestions


def _row_count(counts: Sequence[int]) -> Idea:
    fewest, most = min(counts), max(counts)
    why = f"The last {len(counts)} files had " + (f"{fewest:,} to " * (fewest < most)) + counted(most, "row")
    return "row_count", {"minimum": max(1, fewest // 2), "maximum": most * 2}, why


def _ideas(column: Column, seen: Sequence[tuple[date, int, ColumnProfile]]) -> Iterator[Idea]:
    rows, found = sum(count for _, count, _ in seen), [profile for _, _, profile in seen]
    evidence = f"{counted(rows, 'row')} of {counted(len(seen), 'file')}"
    if column.required and not any(profile.null_count for profile in found):
        yield "not_null", {}, f"No empty cell in {evidence}"
    is_key = column.semantic_type in ("identifier", "email") or column.type == "string"
    if is_key and all(p.unique_count >= count * (1 if p.unique_exact else 0.98) > 1 for _, count, p in seen):
        yield "unique", {}, f"No repeat seen in {evidence}"
    filled = [profile for profile in found if profile.type != "unknown"]
    if column.sensitive or len(filled) < FEWEST_FILES:  # The rest would tell of its values.
        return
    if column.type in ("integer", "decimal", "float") and column.semantic_type != "identifier":
        if all(
            profile.min and profile.type != "string" and not profile.min.startswith("-") for profile in filled
        ):
            yield "range", {"minimum": "0"}, f"Nothing negative in {evidence}"
    elif column.type in ("date", "timestamp"):
        lags = [
            (day - date.fromisoformat(p.max[:10])).days
            for day, _, p in seen
            if p.max and p.type == column.type
        ]
        if len(lags) == len(seen) and min(lags) >= 0 and max(lags) <= 7:
            why = (
                f"Each of {len(seen)} files had a value from its own day"
                + f" or the {max(lags)} before" * any(lags)
            )
            yield "freshness", {"hours": 24 * (max(lags) + 2)}, why
    elif column.type == "string":
        if values := _categories(filled):
            yield "allowed_values", {"values": values}, f"Only these in {evidence}"
        elif pattern := _pattern(filled):
            yield "pattern", {"pattern": pattern}, f"One form in {evidence}"


def _categories(found: Sequence[ColumnProfile]) -> tuple[str, ...]:
    """Only where every value is on record and common, so that an unseen one is unlikely."""
    if any(profile.unique_count > len(profile.top_values) for profile in found):
        return ()
    counts: dict[str, int] = {}
    for value, count in (pair for profile in found for pair in profile.top_values):
        counts[value] = counts.get(value, 0) + count
    is_sound = all(
        count >= 5 and value.isprintable() and not value.endswith("…") for value, count in counts.items()
    )
    return tuple(sorted(counts)) if is_sound and len(counts) <= _MOST_CATEGORIES else ()


def _pattern(found: Sequence[ColumnProfile]) -> str:
    """For codes: one shape, with digits in it and no small letters, which may stand for any script."""
    shapes = {shape for profile in found for shape, _ in profile.shapes}
    if len(shapes) != 1 or not re.fullmatch(r"[A9 ./_-]*9[A9 ./_-]*", shape := shapes.pop()):
        return ""
    runs = ((_CLASSES.get(sign, sign.replace(".", r"\.")), len(list(run))) for sign, run in groupby(shape))
    pattern = "".join(part + f"{{{length}}}" * (length > 1) for part, length in runs)
    values = (value for profile in found for value, _ in profile.top_values)
    return pattern if all(re.fullmatch(pattern, value) for value in values) else ""
