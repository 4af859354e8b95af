"""What the commands share: options, exit statuses and printing."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import typer

BAD_DATA = 1
COULD_NOT_RUN = 2
_MOST_FOLDED_ROWS = 500  # Each takes rich a millisecond.
_JSON = json.JSONEncoder(default=str)

StoreOption = Annotated[
    str | None, typer.Option("--store", help="s3://bucket/prefix or a folder. Default: FEEDGATE_STORE.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def print_json(value: Mapping[str, object]) -> None:
    print(_JSON.encode(value), flush=True)


def printable(text: str) -> str:
    """Spells out control characters, so that a partner's text cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal, a short table is folded to fit. Otherwise each row is one line."""
    lines = [[printable("" if cell is None else str(cell)) for cell in row] for row in (headings, *rows)]
    if sys.stdout.isatty() and len(lines) <= _MOST_FOLDED_ROWS:
        _print_folded(lines[0], lines[1:])
        return
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sys.stdout.writelines("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)


def _print_folded(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(Text(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console().print(table)
