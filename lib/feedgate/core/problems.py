"""Findings about a file."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "notice"]


@dataclass(frozen=True, slots=True)
class Problem:
    """A finding. An `error` holds the file.

    `message` gives the cause, the line and what to do. It never quotes a cell, because it travels to logs
    and other services: it shows shapes, and cells go in `values`, which only the store keeps.
    """

    code: str
    severity: Severity
    message: str
    line: int | None = None  # The file's own line, from 1.
    column: str | None = None  # The name as written in the file, trimmed.
    count: int = 1  # How many lines or cells have this problem.
    lines: tuple[int, ...] = ()  # The first few of them.
    values: tuple[str, ...] = ()  # The offending cells of `lines`, where the problem is about cells.
    choices: tuple[str, ...] = ()  # For what cannot be decided: the values that the option can take.

    def public(self) -> dict[str, object]:
        """The JSON form for commands and other services."""
        fields = ("code", "severity", "line", "column", "message", "count", "lines", "choices")
        return {name: getattr(self, name) for name in fields}
