"""Checks a file's profile against its feed's contract."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from feedgate.contracts.diff import Change, Side, compare, type_words
from feedgate.contracts.evolving import Timing, absorb, is_required
from feedgate.contracts.model import Column, Contract
from feedgate.contracts.types import ORDER_WORDS, widens
from feedgate.core.masking import shape
from feedgate.core.problems import Problem
from feedgate.core.words import counted, listed
from feedgate.reading.profile import ColumnProfile, Profile

AMBIGUITIES = ("ambiguous_date_order", "ambiguous_decimal_mark")
SCHEMA_BREAKS = ("column_renamed", "column_missing", "type_changed", "date_order_changed", "currency_changed")
HELD_BY_POLICY = ("column_added", "type_widened")
# What a new version of the contract can answer.
SCHEMA_QUESTIONS = (*SCHEMA_BREAKS, *HELD_BY_POLICY, *AMBIGUITIES)


@dataclass(frozen=True, slots=True)
class Check:
    problems: tuple[Problem, ...]
    contract: Contract  # As it would be once the file has passed, under the same version.


def check(
    contract: Contract, profile: Profile, timing: Timing, example: Callable[[], Profile | None]
) -> Check:
    """`example` gives the profile of a file that passed. It is called only to suggest renames."""
    problems = [problem for problem in profile.problems if not is_settled(problem, contract, profile)]
    if any(problem.severity == "error" and problem.code not in AMBIGUITIES for problem in problems):
        return Check(tuple(problems), contract)  # The columns of a broken file prove nothing.
    if contract.columns:
        problems += _schema_problems(contract, profile, timing, example)
    if not profile.row_count and contract.policy.on_empty_file == "hold":
        problems = [problem for problem in problems if problem.code != "no_rows"]
        message = (
            "The file has a header and no rows. Ask for the data, or let it through if the day had none."
        )
        problems.append(Problem("empty_delivery", "error", message))
    return Check(tuple(problems), absorb(contract, profile, timing))


def is_settled(problem: Problem, contract: Contract, profile: Profile) -> bool:
    """A profile read under an earlier contract can raise a question that this one answers."""
    if problem.code not in AMBIGUITIES:
        return False
    column = _columns_by_name(contract, profile).get(problem.column or "")
    option = problem.code.removeprefix("ambiguous_")
    choice = getattr(column, option, None) or getattr(contract.read, option)
    return choice in problem.choices or (column is not None and column.type == "string")


def _columns_by_name(contract: Contract, profile: Profile) -> dict[str, Column]:
    matched = contract.match([column.name for column in profile.columns])
    return {profile.columns[position].name: column for position, column in matched.items()}


def _schema_problems(
    contract: Contract,
    profile: Profile,
    timing: Timing,
    example: Callable[[], Profile | None],
) -> Iterator[Problem]:
    by_name = _columns_by_name(contract, profile)
    present = {column.key for column in by_name.values()}
    lacking = {c.name for c in contract.columns if c.key not in present and is_required(c, timing.data_date)}
    may_be_renamed = bool(lacking) and len(by_name) < len(profile.columns)
    old = Side.of_contract(contract, example() if may_be_renamed else None)
    line = profile.dialect.header_line if profile.dialect else None
    for pair in compare(old, Side.of_file(profile), None if may_be_renamed else {}):
        if pair.old and pair.new and pair.suggestion:
            yield _renamed(pair.old, pair.new, line)
        elif pair.old and pair.new:
            yield from _order_problems(contract, by_name[pair.new.name], pair.new)
            for change in pair.changes:
                if change.kind == "retyped" and (problem := _retyped(contract, change, pair.old, pair.new)):
                    yield problem
        elif pair.new:
            held = contract.policy.on_new_column == "hold"
            what_next = (
                "This feed holds new columns: accept it, or ask for a file without it." if held else ""
            )
            message = f"The column {pair.new.name} is new. {what_next}".strip()
            yield Problem("column_added", "error" if held else "notice", message, line, pair.new.name)
        elif pair.old and pair.old.name in lacking:
            message = (
                f"The column {pair.old.name} is missing from the header. "
                "Ask for a file that has it, or accept the change, which makes it optional."
            )
            yield Problem("column_missing", "error", message, line, pair.old.name)


def _renamed(old: ColumnProfile, new: ColumnProfile, line: int | None) -> Problem:
    message = (
        f"The column {old.name} is missing from the header, and looks renamed to {new.name}. "
        "Accept the new name, or ask for a file with the old one."
    )
    return Problem("column_renamed", "error", message, line, old.name, choices=(new.name,))


def _retyped(contract: Contract, change: Change, old: ColumnProfile, new: ColumnProfile) -> Problem | None:
    if not change.breaking and (old.type == "unknown" or not widens(old.type, new.type)):
        return None
    if old.unit and new.unit and old.unit != new.unit:
        message = (
            f"The amounts in {new.name} are in {new.unit}, but this feed's are in {old.unit}. "
            "Ask for a corrected file, or accept the new currency."
        )
        return Problem("currency_changed", "error", message, column=new.name)
    expected = type_words(old) + ("" if type_words(old) == old.type else f" ({old.type})")
    message = f"The column {new.name} should be of type {expected}, but it is {type_words(new)}"
    problem = Problem("type_changed", "error", "", column=new.name)
    if (misfit := new.misfit) and misfit.type == old.type and misfit.lines:
        problem = replace(problem, line=misfit.lines[0], count=misfit.count, lines=misfit.lines)
        problem = replace(problem, values=misfit.values)
        where = f"{'line' if misfit.count == 1 else 'lines'} {listed(misfit.lines)}"
        message = (
            f"The column {new.name} should be of type {expected}, but has "
            f"{counted(misfit.count, 'other value')}, shaped like {shape(misfit.values[0])} ({where})"
        )
    if change.breaking:
        return replace(problem, message=f"{message}. Ask for a corrected file, or accept another type.")
    if contract.policy.on_wider_type == "hold":
        message += ". This feed holds wider types: accept it, or ask for a corrected file."
        return replace(problem, code="type_widened", message=message)
    message += f". It widens from {old.type} to {new.type}, and nothing is rounded."
    return replace(problem, code="type_widened", severity="notice", message=message)


def _order_problems(contract: Contract, column: Column, found: ColumnProfile) -> Iterator[Problem]:
    """A partner who swaps day and month would have the first twelve days of each month misread."""
    agreed = column.date_order or contract.read.date_order
    if agreed and found.date_order and {agreed, found.date_order} == {"dmy", "mdy"}:
        message = (
            f"Dates in {found.name} are written {ORDER_WORDS[found.date_order]}, but this feed's are "
            f"{ORDER_WORDS[agreed]}. Ask for a corrected file, or accept the new order."
        )
        yield Problem("date_order_changed", "error", message, column=found.name)
