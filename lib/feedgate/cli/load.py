"""The command `load`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from feedgate.cli.opening import opened
from feedgate.cli.output import BAD_DATA, COULD_NOT_RUN, JsonOption, StoreOption, print_json, printable
from feedgate.core.actor import local_user
from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import counted

if TYPE_CHECKING:
    from feedgate.actions.load_runs import Outcome


def load(
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TABLE]...", help="Tables of the settings, or feeds. Default: all."),
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Go on from the stage that failed.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Take a new snapshot even after a crash.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze, stage and publish tables, in this process."""
    from feedgate.actions.load_runs import run_loads
    from feedgate.loading.errors import BadRowsError

    if retry and fresh:
        raise InvalidRequestError("Choose --retry or --fresh, not both.")
    show = _print_record if as_json else _print_line
    outcomes = run_loads(opened(store), local_user(), tables or (), fresh=fresh, retry=retry, on_outcome=show)
    if not outcomes:
        print(
            "Nothing to load. Choose a feed's table on the Feeds page, or set [loads.tables].",
            file=sys.stderr,
        )
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise typer.Exit(BAD_DATA if all(isinstance(e, BadRowsError) for e in errors) else COULD_NOT_RUN)


def _print_record(outcome: "Outcome") -> None:
    status = outcome.status
    published = status.published if status else None
    print_json(
        {
            "load": outcome.load.name,
            "table": outcome.load.destination,
            "state": "failed" if outcome.error else "loaded",
            "stage": status and status.stage,
            "resumed_at": outcome.resumed_at,
            "rows_staged": status.rows_staged if status else 0,
            "row_count": published and published.rows,
            "frozen_at": published and published.frozen_at.isoformat(),
            "warnings": status.warnings if status else (),
            "error": outcome.error and str(outcome.error),
        }
    )


def _print_line(outcome: "Outcome") -> None:
    load, status = outcome.load, outcome.status
    if outcome.error or not (status and status.published):
        where = f" at {status.stage}" if status else ""
        print(printable(f"{load.name}: failed{where}. {outcome.error}"), file=sys.stderr)
        return
    staged = counted(status.rows_staged, "row")
    line = f"{load.name}: {staged} staged; {load.destination} has {status.published.rows:,}."
    if outcome.resumed_at:
        line += f" It went on with the snapshot of {status.published.frozen_at:%Y-%m-%d %H:%M %Z}."
    print(printable(" ".join((line, *status.warnings))), flush=True)
