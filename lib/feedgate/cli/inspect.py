"""`feedgate inspect`: profiles local files. It needs no store, and loads no settings."""

import gc
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Literal

import typer

from feedgate.cli.output import BAD_DATA, COULD_NOT_RUN, JsonOption, print_json, print_table, printable
from feedgate.core.problems import Problem
from feedgate.core.scratch import scratch_folder
from feedgate.core.words import counted
from feedgate.reading.codes import TITLES, problem
from feedgate.reading.options import ReadOptions
from feedgate.reading.profile import ColumnProfile, Profile

Rows = list[list[str | None]]

_PROGRESS_FROM_BYTES = 20 * 1024**2
_WIDEST_CELL = 28
_DELIMITER_NAMES = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space"}
_FLAGS = {
    "ambiguous_date_order": "--date-order",
    "ambiguous_decimal_mark": "--decimal-mark",
    "missing_header": "--no-header, or --header-line if it is a header",
    "bad_encoding": "--encoding",
}


def inspect(
    files: Annotated[list[Path], typer.Argument(help="CSV files: plain, gzip or zstd.", readable=False)],
    rows: Annotated[int | None, typer.Option(min=0, help="Also show this many rows.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as utf-8 or windows-1250.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="One character, or a name such as tab.")] = None,
    quote: Annotated[str | None, typer.Option(help="One character, or '' where quotes are text.")] = None,
    no_header: Annotated[bool, typer.Option("--no-header", help="The first row is data.")] = False,
    header_line: Annotated[
        int | None, typer.Option(min=1, help="The line on which the table starts.")
    ] = None,
    null_words: Annotated[
        list[str] | None, typer.Option("--null", help="A word that means empty, such as NA. May be repeated.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="For dates like 3/4/2026.")
    ] = None,
    decimal_mark: Annotated[Literal[".", ","] | None, typer.Option(help="For numbers like 1,234.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Read every row of local files, and show their columns, types and problems."""
    with _loading_libraries():
        from feedgate.reading.reader import read_file

    marks = {name: mark for mark, name in _DELIMITER_NAMES.items()} | {"\\t": "\t"}
    options = ReadOptions(
        encoding=encoding,
        delimiter=marks.get(delimiter or "", delimiter),
        quote=quote,
        has_header=not no_header,
        header_line=header_line,
        null_words=tuple(null_words or ()),
        date_order=date_order,
        decimal_mark=decimal_mark,
    )
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that lacks a file's characters.
    status = 0
    for path in files:
        first_rows: Rows = []
        try:
            with (
                _as_file(path) as file,
                _progress(file) as heard,
                read_file(file, options, on_progress=heard) as reading,
            ):
                profile, first_rows = reading.profile, reading.rows(rows or 0)
            status = max(status, BAD_DATA if profile.errors else 0)
        except OSError as error:
            profile = Profile(problems=(problem("unreadable_file", cause=error.strerror or error),))
            status = COULD_NOT_RUN
        if as_json:
            print_json(_as_json(path, profile) | ({} if rows is None else {"rows": first_rows}))
        else:
            _show(path, profile, first_rows)
    raise typer.Exit(status)


@contextmanager
def _loading_libraries() -> Iterator[None]:
    # Searching modules for garbage, now and again at the exit, takes longer than reading a small file.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _as_file(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it is copied."""
    if not path.is_fifo():
        yield path
        return
    with scratch_folder() as folder:
        copy = folder / path.name
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


@contextmanager
def _progress(path: Path) -> Iterator[Callable[[float], None] | None]:
    if not sys.stderr.isatty() or path.stat().st_size < _PROGRESS_FROM_BYTES:
        yield None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(printable(path.name)), total=1)
        yield lambda share: bar.update(task, completed=share)


def _as_json(path: Path, profile: Profile) -> dict[str, object]:
    return {
        "file": str(path),
        "row_count": profile.row_count,
        "sampled_rows": profile.sampled_rows,
        "dialect": asdict(profile.dialect) if profile.dialect else None,
        "columns": [_column_json(column) for column in profile.columns],
        "problems": [found.public() for found in profile.problems],
    }


def _column_json(column: ColumnProfile) -> dict[str, object]:
    fields = {name: getattr(column, name) for name in column.__slots__}
    return fields | {
        "misfit": asdict(column.misfit) if column.misfit else None,
        "histogram": [{"low": b.low, "high": b.high, "count": b.count} for b in column.histogram],
    }


def _show(path: Path, profile: Profile, rows: Rows) -> None:
    typer.secho(printable(str(path)), bold=True)
    if dialect := profile.dialect:
        facts = (
            counted(profile.row_count, "row"),
            counted(len(profile.columns), "column"),
            _DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter)) + "-separated",
            dialect.encoding,
            dialect.compression,
            f"header on line {dialect.header_line}" if dialect.header_line else "no header",
        )
        print(", ".join(filter(None, facts)), end="\n\n")
        headings = ("Column", "Type", "Meaning", "Empty", "Distinct", "Min", "Max")
        print_table(headings, map(_column_row, profile.columns))
        print()
    if rows:
        print_table([column.name for column in profile.columns], rows)
        print()
    for found in profile.problems:
        _show_problem(found)
    print("" if profile.problems else "No problems found.\n")


def _column_row(column: ColumnProfile) -> tuple[str | None, ...]:
    extremes = (
        t if t is None or len(t) <= _WIDEST_CELL else t[: _WIDEST_CELL - 1] + "…"
        for t in (column.min, column.max)
    )
    return (
        column.name,
        column.type,
        column.semantic_type + (" (personal)" if column.sensitive else ""),
        f"{column.null_count:,}",
        f"{'' if column.unique_exact else '~'}{column.unique_count:,}",
        *extremes,
    )


def _show_problem(found: Problem) -> None:
    colour = {"error": "red", "warning": "yellow", "notice": "blue"}[found.severity]
    heading = typer.style(f"{found.severity.capitalize()}: {TITLES[found.code]}", fg=colour, bold=True)
    typer.echo(f"{heading}\n  {printable(found.message)}")
    if found.values:
        print("  Found:", ", ".join(f"“{printable(value)}”" for value in dict.fromkeys(found.values[:3])))
    if found.code in _FLAGS:
        print("  Use", _FLAGS[found.code], " or ".join(map(repr, found.choices)))
