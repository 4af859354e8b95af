"""Which columns are sensitive, and what is left of them once masked."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from feedgate.contracts.model import Contract
from feedgate.contracts.rules.model import Rule
from feedgate.core.masking import MASK, shape
from feedgate.core.problems import Problem
from feedgate.reading.profile import ColumnProfile, Profile

_SHIFTING = ("short_row", "long_row", "open_quote", "missing_header")


def sensitive_names(contract: Contract, columns: Sequence[ColumnProfile]) -> frozenset[str]:
    """The contract decides for the columns that it knows. An unknown one may be a sensitive one, renamed."""
    matched = contract.match([column.name for column in columns])
    present = {column.key for column in matched.values()}
    one_is_missing = any(column.sensitive and column.key not in present for column in contract.columns)
    return frozenset(
        column.name
        for position, column in enumerate(columns)
        if (matched[position].sensitive if position in matched else column.sensitive or one_is_missing)
    )


def hidden_names(contract: Contract, profile: Profile) -> frozenset[str]:
    """The file's columns to mask. Where its rows' form is broken, a sensitive value can stand in any column."""
    sensitive = sensitive_names(contract, profile.columns)
    has_secrets = sensitive or any(column.sensitive for column in contract.columns)
    if has_secrets and any(error.code in _SHIFTING for error in profile.errors):
        return frozenset(column.name for column in profile.columns)
    return sensitive


def masked_columns(columns: Sequence[ColumnProfile], hidden: Collection[str]) -> tuple[ColumnProfile, ...]:
    """Counts and shapes stay; values, ranges and histograms go."""
    return tuple(
        replace(column, sensitive=True, min=None, max=None, top_values=(), histogram=(), misfit=None)
        if column.name in hidden
        else replace(column, sensitive=False)
        for column in columns
    )


def masked_problems(problems: Sequence[Problem], hidden: Collection[str]) -> tuple[Problem, ...]:
    return tuple(
        replace(problem, values=tuple(map(shape, problem.values)))
        if problem.column in hidden or (hidden and problem.column is None)
        else problem
        for problem in problems
    )


def sensitive_keys(versions: Iterable[Contract]) -> frozenset[str]:
    """Oldest first. The last version that has a column decides, so one that was removed stays as it was."""
    marks = {column.key: column.sensitive for contract in versions for column in contract.columns}
    return frozenset(key for key, is_sensitive in marks.items() if is_sensitive)


def masked_rule(rule: Rule, hidden: Collection[str]) -> Rule:
    """A list, range or pattern is made of its column's values. A query can reach a column without naming it."""
    if rule.kind == "sql":
        return rule.but(sql=MASK) if hidden else rule
    if not any(key in hidden for key in rule.columns):
        return rule
    match rule.kind:
        case "allowed_values":
            return rule.but(values=(MASK,))
        case "range":
            return rule.but(minimum=rule.minimum and MASK, maximum=rule.maximum and MASK)
        case "pattern":
            return rule.but(pattern=MASK)
    return rule


def is_masked(rule: Rule) -> bool:
    return rule.values == (MASK,) or MASK in (rule.sql, rule.pattern, rule.minimum, rule.maximum)
