"""Which columns are sensitive, and what is left of them once masked."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from feedgate.contracts.model import Contract
from feedgate.core.masking import shape
from feedgate.core.problems import Problem
from feedgate.reading.profile import ColumnProfile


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
