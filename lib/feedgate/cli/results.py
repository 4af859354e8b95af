"""Prints what came of each file, as the work goes on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

from feedgate.actions.report import Report
from feedgate.cli.output import BAD_DATA, print_json, printable
from feedgate.core.words import counted
from feedgate.intake.worker import Result


class ResultPrinter:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._bar = Progress(
            SpinnerColumn(),
            "{task.description}",
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # Else results would leave their pipe for the terminal.
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=None)

    @contextmanager
    def progress(self, doing: str) -> Iterator[None]:
        self._bar.update(self._task, description=doing)
        with self._bar:
            yield

    def expect(self, files: int) -> None:
        self._bar.update(self._task, total=files)

    def reach(self, done: int, total: int) -> None:
        self._bar.update(self._task, completed=done, total=total)

    def show(self, result: Result) -> None:
        self._bar.advance(self._task)
        if self._as_json:
            print_json(result.public())
        else:
            detail = result.message or counted(result.row_count, "row")
            print(printable(f"{result.outcome:9} {result.key or result.feed}  {detail}"), flush=True)

    def finish(self, report: Report, deciding: str | None = None) -> None:
        """Sets the exit status: by every file, or by the one that a decision was about."""
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in report.counts().items() if count)
        print(f"{counts or 'Nothing to do'}.", file=sys.stderr)
        report.raise_for_faults()
        if any(result.outcome == "failed" and deciding in (None, result.id) for result in report.results):
            raise typer.Exit(BAD_DATA)
