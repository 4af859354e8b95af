"""Registers the commands. Each imports its work when called, so that none pays for another's libraries."""

import gc
import os
import sys

import typer

from feedgate.cli import contracts, deliveries, up
from feedgate.cli.doctor import doctor
from feedgate.cli.inspect import inspect
from feedgate.cli.load import load
from feedgate.cli.map import map_schema
from feedgate.cli.output import COULD_NOT_RUN
from feedgate.cli.trigger import trigger
from feedgate.core.errors import FeedgateError

app = typer.Typer(
    help="The front door for CSV files that partners drop in S3.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Its tracebacks can show cells and secrets.
    rich_markup_mode=None,
)
app.command()(inspect)
app.command("map")(map_schema)
app.command()(up.up)
app.command()(up.dashboard)
app.command()(doctor)
app.command()(trigger)
app.command()(deliveries.ingest)
app.command()(deliveries.files)
app.command()(deliveries.reprocess)
app.command()(deliveries.accept)
app.command()(deliveries.withdraw)
app.command()(load)
app.command()(contracts.diff)
app.add_typer(contracts.contract_app, name="contract")


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    # Nothing here uses NumPy's threads, which spin on every core while it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # Imports and histories make many objects, and no garbage.
    try:
        app(prog_name="feedgate")
    except FeedgateError as error:
        print(error, file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
    except Exception:
        # Python's own status for a crash is 1, which here means bad data.
        sys.excepthook(*sys.exc_info())
        sys.exit(COULD_NOT_RUN)
