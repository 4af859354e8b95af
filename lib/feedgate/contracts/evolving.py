"""The next version of a contract, given a file and the steward's choices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta

from feedgate.contracts.model import Column, Contract
from feedgate.contracts.types import common_type
from feedgate.core.column_names import column_key
from feedgate.core.errors import InvalidRequestError
from feedgate.reading.options import ColumnType, DateOrder, DecimalMark
from feedgate.reading.profile import ColumnProfile, Profile


@dataclass(frozen=True, slots=True)
class Timing:
    """Where a file stands among its feed's passed files."""

    data_date: date
    is_latest: bool = True


@dataclass(frozen=True, slots=True)
class ColumnChoice:
    type: ColumnType | None = None
    required: bool | None = None
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    null_words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Choices:
    renames: Mapping[str, str] = field(default_factory=dict)  # The contract's name to the file's.
    columns: Mapping[str, ColumnChoice] = field(default_factory=dict)  # By the file's name.


def absorb(contract: Contract, profile: Profile, timing: Timing, choices: Choices | None = None) -> Contract:
    """The contract changed as little as lets the file's columns pass. Its version is left to the caller.

    A file older than the latest only adds to the contract: it never takes a name or a requirement away.
    """
    choices = choices or Choices()
    names = [column.name for column in profile.columns]
    matched = contract.match(names)
    _add_renames(contract, names, matched, choices.renames)
    # A new column may be a sensitive one under another name, even if no one has paired the two.
    present = {column.key for column in matched.values()}
    may_hold_a_secret = any(column.sensitive and column.key not in present for column in contract.columns)
    updated: dict[str, Column] = {}
    taken = {column.key for column in contract.columns}
    for position, found in enumerate(profile.columns):
        choice = choices.columns.get(found.name, ColumnChoice())
        column = matched.get(position) or _new_column(found, taken, timing, is_draft=not contract.columns)
        if position not in matched and may_hold_a_secret:
            column = column.but(sensitive=True)
        if column.name in choices.renames:
            column = _renamed(column, found.name, timing)
        updated[column.key] = _chosen(_fitted(column, found, choice), choice)
        taken.add(column.key)
    kept = [updated.pop(c.key) if c.key in updated else _excused(c, timing) for c in contract.columns]
    return contract.but(columns=(*kept, *updated.values()))


def is_required(column: Column, day: date) -> bool:
    return column.required and (column.required_from is None or day >= column.required_from)


def _add_renames(
    contract: Contract, names: list[str], matched: dict[int, Column], renames: Mapping[str, str]
) -> None:
    present = {column.key for column in matched.values()}
    lacking = {column.name: column for column in contract.columns if column.key not in present}
    unmatched = {name: position for position, name in enumerate(names) if position not in matched}
    for old, new in renames.items():
        if old not in lacking:
            raise InvalidRequestError(f"{old} is not a column that this file lacks, so it was not renamed.")
        if new not in unmatched:
            raise InvalidRequestError(f"{new} is not a new column of this file, or is paired twice.")
        matched[unmatched.pop(new)] = lacking[old]


def _new_column(found: ColumnProfile, taken: set[str], timing: Timing, is_draft: bool) -> Column:
    key, number = found.key, 1
    while key in taken:
        number += 1
        key = f"{found.key}_{number}"
    return Column(
        key=key,
        name=found.name,
        required=timing.is_latest,
        required_from=None if is_draft or not timing.is_latest else timing.data_date,
    )


def _renamed(column: Column, name: str, timing: Timing) -> Column:
    if not timing.is_latest:
        return column.but(aliases=(*column.aliases, name))
    return column.but(name=name, aliases=tuple(n for n in column.names if column_key(n) != column_key(name)))


def _fitted(column: Column, found: ColumnProfile, choice: ColumnChoice) -> Column:
    if column.type == "unknown" and found.type != "unknown":
        column = column.but(semantic_type=found.semantic_type)
    if column.type == "unknown":
        column = column.but(sensitive=column.sensitive or found.sensitive)
    kind = common_type(column.type, found.type)
    if found.misfit and found.misfit.type == kind:  # A float cannot hold every whole number, for one.
        kind = "string"
    if choice.null_words and found.misfit and set(found.misfit.values) <= set(choice.null_words):
        kind = common_type(column.type, found.misfit.type)  # The words were all that stood in the way.
    if kind == found.type == "timestamp" and found.unique_count:
        column = column.but(zoned=found.zoned)
    return column.but(
        type=kind,
        currency=found.unit or column.currency,
        date_order=found.date_order or column.date_order,
        decimal_mark=found.decimal_mark or column.decimal_mark,
    )


def _chosen(column: Column, choice: ColumnChoice) -> Column:
    return column.but(
        type=choice.type or column.type,
        required=column.required if choice.required is None else choice.required,
        date_order=choice.date_order or column.date_order,
        decimal_mark=choice.decimal_mark or column.decimal_mark,
        null_words=tuple(dict.fromkeys((*column.null_words, *choice.null_words))),
    )


def _excused(column: Column, timing: Timing) -> Column:
    if not is_required(column, timing.data_date):
        return column
    if timing.is_latest:
        return column.but(required=False, required_from=None)
    return column.but(required_from=timing.data_date + timedelta(days=1))
