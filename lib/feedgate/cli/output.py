"""What the commands share: options, exit statuses and printing."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import typer

BAD_DATA = 1
COULD_NOT_RUN = 2

StoreOption = Annotated[
    str | None, typer.Option("--store", help="s3://bucket/prefix or a folder. Default: FEEDGATE_STORE.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def print_json(value: Mapping[str, object]) -> None:
    print(json.dumps(value, default=str), flush=True)


def printable(text: str) -> str:
    """Spells out control characters, so that a partner's text cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # A pipe wants each row on one line.
    console.print(table)
