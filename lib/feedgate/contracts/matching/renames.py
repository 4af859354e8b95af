"""Adds up the clues for each pair of columns, and pairs the columns one to one."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from rapidfuzz import fuzz, process

from feedgate.contracts.matching.clue import Clue
from feedgate.contracts.matching.names import name_clue, word_weights, words_of
from feedgate.contracts.matching.values import traits_of, value_clues
from feedgate.core.column_names import match_names
from feedgate.reading.profile import ColumnProfile

Pair = tuple[int, int]  # An old position and a new one.
Place = tuple[int, int]  # The old position of a settled column, and the distance from it.

_PRIOR = -3.2  # Log-odds that a column which went and one which came are the same, before any clue.
_SETTLED = 0.8
_ROUNDS = 3
_COMPARE_ALL_UP_TO = 2_500
_SHORTLIST = 3
_EDGE = -1


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    confidence: float  # From 0.5 to 1: a weaker guess is not suggested.
    evidence: tuple[str, ...]  # Strongest first; what speaks against begins with "but".


def suggest_renames(
    old: Sequence[ColumnProfile], new: Sequence[ColumnProfile], same: Mapping[int, int] | None = None
) -> list[Rename]:
    """The likely renames between two whole tables, one to one, in the new table's order.

    `same` maps new positions to old ones that are known to be one column; by default, those whose names
    differ only in case and separators. Either side may lack statistics.
    """
    if same is None:
        known = {str(position): (column.name,) for position, column in enumerate(old)}
        same = {at: int(key) for at, key in match_names([column.name for column in new], known).items()}
    certain = {(old_at, new_at) for new_at, old_at in same.items()}
    gone = _Side(old, set(same.values()))
    come = _Side(new, same.keys())
    if not gone.free or not come.free:
        return []

    clues: dict[Pair, list[Clue]] = {}
    shortlist = _shortlist(gone, come)
    settled: set[Pair] = set()
    for _ in range(_ROUNDS):  # Each round's sure renames are landmarks for the next.
        layout = _Layout(certain | settled, len(old), len(new))
        for pair in (shortlist | layout.aligned(gone.free, come.free)) - clues.keys():
            clues[pair] = _clues(gone, come, pair)
        # Where a partner has renamed many columns, one more rename is less of a surprise.
        wave = 1.2 * max(0, len(settled) - 1) / max(len(gone.free), len(come.free))
        scores = {
            pair: _PRIOR + wave + layout.clue(pair).weight + sum(clue.weight for clue in found)
            for pair, found in clues.items()
        }
        chosen = _choose(scores)
        before, settled = settled, {pair for pair, confidence in chosen.items() if confidence >= _SETTLED}
        if settled == before:
            break
    return [
        Rename(
            old[pair[0]].name,
            new[pair[1]].name,
            min(0.99, round(chosen[pair], 2)),
            _evidence([*clues[pair], layout.clue(pair)]),
        )
        for pair in sorted(chosen, key=lambda pair: pair[1])
    ]


class _Side:
    def __init__(self, columns: Sequence[ColumnProfile], taken: Collection[int]) -> None:
        self.free = [position for position in range(len(columns)) if position not in taken]
        self.words = [words_of(column.name) for column in columns]
        self.weights = word_weights(self.words)
        self.traits = {position: traits_of(columns[position]) for position in self.free}


def _clues(gone: _Side, come: _Side, pair: Pair) -> list[Clue]:
    return [
        name_clue(gone.words[pair[0]], come.words[pair[1]], gone.weights, come.weights),
        *value_clues(gone.traits[pair[0]], come.traits[pair[1]]),
    ]


def _shortlist(gone: _Side, come: _Side) -> set[Pair]:
    """Every pair or, in a wide table, each column with its nearest by name and by values."""
    if len(gone.free) * len(come.free) <= _COMPARE_ALL_UP_TO:
        return set(product(gone.free, come.free))
    names = [" ".join(sorted(come.words[position])) for position in come.free]
    by_values = sorted((come.traits[position].sort_key, position) for position in come.free)
    pairs: set[Pair] = set()
    for position in gone.free:
        name = " ".join(sorted(gone.words[position]))
        alike = process.extract(name, names, scorer=fuzz.ratio, limit=_SHORTLIST)
        pairs.update((position, come.free[index]) for _, _, index in alike)
        at = bisect_left(by_values, (gone.traits[position].sort_key, position))
        pairs.update((position, near) for _, near in by_values[max(0, at - 2) : at + 2])
    return pairs


class _Layout:
    """Where each column stands among the settled ones, so that an insertion elsewhere does not matter."""

    def __init__(self, settled: Collection[Pair], old_width: int, new_width: int) -> None:
        old_marks, new_marks = {old: old for old, _ in settled}, {new: old for old, new in settled}
        self.directions = [
            (_places(range(old_width)[::step], old_marks), _places(range(new_width)[::step], new_marks))
            for step in (1, -1)
        ]

    def aligned(self, gone: Iterable[int], come: Iterable[int]) -> set[Pair]:
        pairs: set[Pair] = set()
        for old_places, new_places in self.directions:
            at = {new_places[position]: position for position in come}
            pairs.update((position, at[place]) for position in gone if (place := old_places[position]) in at)
        return pairs

    def clue(self, pair: Pair) -> Clue:
        places = [(old_places[pair[0]], new_places[pair[1]]) for old_places, new_places in self.directions]
        exact = sum(old == new for old, new in places)
        if exact:
            return Clue(1.6, "same position") if exact == 2 else Clue(0.9, "about the same position")
        return Clue(0.0) if any(old[0] == new[0] for old, new in places) else Clue(-0.3)


def _places(positions: range, marks: Mapping[int, int]) -> dict[int, Place]:
    places, mark, distance = {}, _EDGE, 0
    for position in positions:
        places[position] = (mark, distance)
        mark, distance = (marks[position], 0) if position in marks else (mark, distance + 1)
    return places


def _choose(scores: Mapping[Pair, float]) -> dict[Pair, float]:
    """The best pairs first, each with its chance against no rename at all and against its rivals."""
    new_of: dict[int, int] = {}
    old_of: dict[int, int] = {}
    likely = sorted((pair for pair in scores if scores[pair] > 0), key=lambda pair: (-scores[pair], pair))
    for old, new in likely:
        if old not in new_of and new not in old_of:
            new_of[old], old_of[new] = new, old

    doubt: dict[Pair, float] = defaultdict(float)
    for old, new in likely:
        if new_of.get(old) == new:
            continue
        # Taking this rival undoes one chosen pair or two, whose other ends could then pair up.
        undone = [(old, new_of.get(old, _EDGE)), (old_of.get(new, _EDGE), new)]
        swapped = max(0.0, scores.get((undone[1][0], undone[0][1]), 0.0))
        gain = scores[old, new] + swapped - sum(scores.get(pair, 0.0) for pair in undone)
        for pair in undone:
            doubt[pair] = max(doubt[pair], math.exp(gain))
    chances = {pair: 1 / (1 + math.exp(-scores[pair]) + doubt[pair]) for pair in new_of.items()}
    return {pair: chance for pair, chance in chances.items() if chance >= 0.5}


def _evidence(clues: Iterable[Clue]) -> tuple[str, ...]:
    return tuple(
        f"but {clue.phrase}" if clue.weight < 0 else clue.phrase
        for clue in sorted(clues, reverse=True)
        if clue.phrase
    )
