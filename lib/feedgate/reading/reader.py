"""The way in: a local file gives a profile, its first rows and a Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from feedgate.core.errors import InvalidRequestError
from feedgate.core.problems import Problem
from feedgate.core.scratch import scratch_file
from feedgate.reading import output
from feedgate.reading.arrays import Integers
from feedgate.reading.codes import Refusal, binary_size, problem
from feedgate.reading.draft import Draft
from feedgate.reading.limits import Limits
from feedgate.reading.options import ExpectedColumn, OutputColumn, ReadOptions
from feedgate.reading.profile import Profile
from feedgate.reading.profiler import ColumnPlan, Progress, profile_table
from feedgate.reading.row_lines import lines_of_rows
from feedgate.reading.source import file_lines
from feedgate.reading.table import Table

__all__ = ["Reading", "file_lines", "profile_file", "read_file", "size_refusal"]

_NO_OPTIONS = ReadOptions()
_USUAL_LIMITS = Limits()


@dataclass(frozen=True, slots=True)
class Reading:
    """Holds no open file and no thread, so any thread may use it. The file must stay as it is meanwhile."""

    profile: Profile
    _table: Table | None = None
    _plans: Sequence[ColumnPlan] = ()
    _draft: Draft | None = None

    def rows(self, limit: int) -> list[list[str | None]]:
        """The first rows, as plain text. Broken rows are left out, and undecided values are as written."""
        return output.plain_rows(self._table, self._plans, limit) if self._table else []

    def lines(self, rows: Integers) -> Integers:
        """The file's own line for each of these rows, which count from 0 and ascend."""
        return lines_of_rows(self._table, rows) if self._table else rows[:0]

    def write_parquet(self, destination: Path, columns: Sequence[OutputColumn]) -> None:
        """Writes every row, in order. Raises, and leaves no file, where a type would change a value."""
        if self._table is None or self.profile.errors:
            raise InvalidRequestError("A file with errors cannot be written as Parquet.")
        recipe = output.recipe_for(self.profile, self._plans, columns)
        if not (self._draft and self._draft.hand_over(recipe, destination)):
            output.write_parquet(self._table, self.profile, recipe, destination, columns)


@contextmanager
def read_file(
    path: Path,
    options: ReadOptions = _NO_OPTIONS,
    expected: Sequence[ExpectedColumn] = (),
    limits: Limits = _USUAL_LIMITS,
    *,
    partial: bool = False,
    on_progress: Progress | None = None,
    for_parquet: bool = False,
) -> Iterator[Reading]:
    """Any bytes give a profile. Only a fault of the machine or of `options` raises.

    `partial` says that the file is only the start of a larger one. `on_progress` hears the share read.
    `for_parquet` says that the expected columns are likely to be written, so that one pass can do both.
    """
    reading = Reading(Profile(partial=partial))
    with ExitStack() as scratch:
        if too_large := size_refusal(path.stat().st_size, limits):
            reading = Reading(replace(reading.profile, problems=(too_large,)))
        else:
            try:
                table, draft = Table(path, options, expected, limits, partial), None
                if for_parquet and expected and not table.is_kept:
                    draft = Draft(scratch.enter_context(scratch_file()), expected)
                with draft or nullcontext():
                    profile, plans = profile_table(table, options, expected, on_progress, draft)
                reading = Reading(replace(profile, partial=partial), table, plans, draft)
            except Refusal as refusal:
                # The start of a file may end before its first line does.
                if not (partial and refusal.problem.code == "empty_file"):
                    reading = Reading(replace(reading.profile, problems=(refusal.problem,)))
        yield reading


def profile_file(
    path: Path,
    options: ReadOptions = _NO_OPTIONS,
    expected: Sequence[ExpectedColumn] = (),
    limits: Limits = _USUAL_LIMITS,
    *,
    partial: bool = False,
) -> Profile:
    with read_file(path, options, expected, limits, partial=partial) as reading:
        return reading.profile


def size_refusal(size: int, limits: Limits) -> Problem | None:
    if size <= limits.file_bytes:
        return None
    return problem("file_too_large", size=binary_size(size), limit=binary_size(limits.file_bytes))
