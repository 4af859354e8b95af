"""What changed between two sets of columns, and whether it breaks anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from feedgate.contracts.matching import Rename, suggest_renames
from feedgate.contracts.model import Column, Contract
from feedgate.contracts.types import TYPE_WORDS, fits, widens
from feedgate.core.column_names import match_names
from feedgate.reading.profile import ColumnProfile, Profile

ChangeKind = Literal["added", "removed", "renamed", "retyped"]


@dataclass(frozen=True, slots=True)
class Change:
    kind: ChangeKind
    old: str | None
    new: str | None
    breaking: bool
    reason: str

    def public(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("kind", "old", "new", "breaking", "reason")}


@dataclass(frozen=True, slots=True)
class Pair:
    """One row of a side-by-side view."""

    old: ColumnProfile | None
    new: ColumnProfile | None
    changes: tuple[Change, ...] = ()
    suggestion: Rename | None = None  # Set where the pairing is only a guess.


@dataclass(frozen=True, slots=True)
class Side:
    """Columns to compare: a file's, or a contract's with the figures of a file that met it."""

    columns: tuple[ColumnProfile, ...]
    row_count: int = 0
    agreed: tuple[Column, ...] = ()  # For a contract: its entry for each of `columns`.

    @classmethod
    def of_file(cls, profile: Profile) -> "Side":
        return cls(profile.columns, profile.row_count)

    @classmethod
    def of_contract(cls, contract: Contract, example: Profile | None = None) -> "Side":
        example = example or Profile()
        matched = contract.match([column.name for column in example.columns])
        figures = {column.key: example.columns[position] for position, column in matched.items()}
        columns = tuple(
            replace(
                figures.get(column.key) or ColumnProfile(column.name, column.key, column.type),
                name=column.name,
                key=column.key,
                type=column.type,
                zoned=bool(column.zoned),
                unit=column.currency,
                semantic_type=column.semantic_type,
                sensitive=column.sensitive,
                misfit=None,
            )
            for column in contract.columns
        )
        return cls(columns, example.row_count, contract.columns)


def type_words(column: ColumnProfile | Column) -> str:
    return TYPE_WORDS[column.type] + (" with zone" if column.type == "timestamp" and column.zoned else "")


def compare(old: Side, new: Side, renames: Mapping[str, str] | None = None) -> list[Pair]:
    """In the new side's order, then what is gone. `renames`, old name to new, replaces the suggestions."""
    same = _same_columns(old, new)
    has_candidates = renames != {} and len(same) < min(len(old.columns), len(new.columns))
    guesses = _suggestions(old.columns, new.columns, tuple(same.items())) if has_candidates else []
    if renames is not None:
        suggested = {(guess.old, guess.new): guess for guess in guesses}
        guesses = [suggested.get(pair) or Rename(*pair, 1.0, ("paired by you",)) for pair in renames.items()]
    guess_for = {guess.new: guess for guess in guesses}
    paired = set(same.values())
    left = {c.name: position for position, c in enumerate(old.columns) if position not in paired}
    pairs = []
    for position, column in enumerate(new.columns):
        if position in same:
            pairs.append(_paired(old, same[position], new, column, None))
        elif (guess := guess_for.get(column.name)) and guess.old in left:
            pairs.append(_paired(old, left.pop(guess.old), new, column, guess))
        else:
            reason = "A new column: those who read the others are not affected."
            pairs.append(Pair(None, column, (Change("added", None, column.name, False, reason),)))
    return pairs + [_gone(old, position) for position in left.values()]


def changes_in(pairs: Sequence[Pair]) -> list[Change]:
    return [change for pair in pairs for change in pair.changes]


@lru_cache(maxsize=8)  # A page compares the same two sides at every click.
def _suggestions(
    old: tuple[ColumnProfile, ...], new: tuple[ColumnProfile, ...], same: tuple[tuple[int, int], ...]
) -> list[Rename]:
    return suggest_renames(old, new, dict(same))


def _same_columns(old: Side, new: Side) -> dict[int, int]:
    if old.agreed and new.agreed:
        keys = {column.key: position for position, column in enumerate(old.agreed)}
        return {position: keys[c.key] for position, c in enumerate(new.agreed) if c.key in keys}
    if new.agreed:
        return {mine: theirs for theirs, mine in _same_columns(new, old).items()}
    spellings = [column.names for column in old.agreed] or [(column.name,) for column in old.columns]
    known = {str(position): names for position, names in enumerate(spellings)}
    matched = match_names([column.name for column in new.columns], known)
    return {position: int(key) for position, key in matched.items()}


def _paired(old: Side, position: int, new: Side, after: ColumnProfile, guess: Rename | None) -> Pair:
    before = old.columns[position]
    changes = []
    if guess:
        reason = f"Whatever reads {before.name} will not find it, until the rename is accepted."
        changes.append(Change("renamed", before.name, after.name, True, reason))
    elif not match_names([after.name], {"": (before.name,)}):
        reason = "The contract knows both names, and clean files keep one."
        changes.append(Change("renamed", before.name, after.name, False, reason))
    zone_known = old.agreed[position].zoned is not None if old.agreed else before.unique_count > 0
    if verdict := _retyping(before, after, zone_known and (bool(new.agreed) or after.unique_count > 0)):
        changes.append(Change("retyped", before.name, after.name, *verdict))
    return Pair(before, after, tuple(changes), guess)


def _retyping(before: ColumnProfile, after: ColumnProfile, zones_known: bool) -> tuple[bool, str] | None:
    """Whether the change of type breaks, and why. None if there is no change."""
    step = f"From {type_words(before)} to {type_words(after)}"
    if before.type == after.type == "timestamp" and zones_known and before.zoned != after.zoned:
        return True, f"{step}: times with and without a zone cannot be compared."
    if before.unit and after.unit and before.unit != after.unit:
        return (
            True,
            f"From {before.unit} to {after.unit}: amounts in two currencies would be added up as one.",
        )
    if after.type in (before.type, "unknown"):
        return None
    if before.type == "unknown":
        return False, f"It had no values before; its type is now {type_words(after)}."
    if widens(before.type, after.type):
        return False, f"{step}: a wider type, which keeps every value."
    if fits(after.type, before.type) and not (after.misfit and after.misfit.type == before.type):
        return False, f"{step}: the new values still fit the old type."
    if after.type == "float" and fits(before.type, "float"):
        return True, f"{step}: exact values would be rounded."
    return True, f"{step}: those who expect the old type cannot read the new values."


def _gone(old: Side, position: int) -> Pair:
    column = old.columns[position]
    optional = bool(old.agreed) and not old.agreed[position].required
    reason = (
        "It is optional, and stays empty." if optional else "Those who read this column will not find it."
    )
    return Pair(column, None, (Change("removed", column.name, None, not optional, reason),))
