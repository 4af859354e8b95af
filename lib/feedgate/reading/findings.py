"""Gathers what blocks find into one problem for each code and column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from feedgate.core.problems import Problem
from feedgate.reading.arrays import Integers
from feedgate.reading.codes import LINES_KEPT, problem


@dataclass(slots=True)
class _Finding:
    details: dict[str, Any]  # Of the first line.
    count: int = 0
    lines: list[int] = field(default_factory=list)


class Findings:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str | None], _Finding] = {}

    def add(
        self, code: str, lines: Integers | Sequence[int], column: str | None = None, **details: Any
    ) -> None:
        if len(lines):
            self._merge((code, column), _Finding(details, len(lines), [int(n) for n in lines[:LINES_KEPT]]))

    def update(self, other: "Findings") -> None:
        for key, finding in other._found.items():
            self._merge(key, finding)

    def _merge(self, key: tuple[str, str | None], new: _Finding) -> None:
        old = self._found.get(key, _Finding(new.details))
        details = old.details if old.lines < new.lines else new.details
        self._found[key] = _Finding(
            details, old.count + new.count, sorted(old.lines + new.lines)[:LINES_KEPT]
        )

    def problems(self) -> list[Problem]:
        return [
            problem(code, found.lines, count=found.count, column=column, **found.details)
            for (code, column), found in self._found.items()
        ]
