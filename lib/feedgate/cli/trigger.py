"""`feedgate trigger`."""

import json
import sys
from datetime import timedelta
from typing import Annotated

import typer

from feedgate.cli.output import JsonOption, StoreOption, print_json, printable

RUN_FAILED = 1


def trigger(
    name: Annotated[str, typer.Argument(help="A name from airflow.dags, or ingest, report or tick.")],
    conf: Annotated[str, typer.Option(metavar="JSON", help="The run's conf.")] = "{}",
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the end. A failed run exits with 1.")
    ] = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Wait at most this long, then exit with 2.")
    ] = None,
    delay: Annotated[int, typer.Option(min=0, max=10**9, metavar="S", help="Start this much later.")] = 0,
    key: Annotated[str | None, typer.Option(help="The same key always gives the same run.")] = None,
    unpause: Annotated[bool, typer.Option("--unpause", help="Unpause the DAG if it is paused.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Trace the requests to Airflow.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Start an allowed DAG in Airflow."""
    import logging

    from feedgate.actions.runs import control
    from feedgate.actions.runs.params import parse_json
    from feedgate.actions.workspace import open_workspace
    from feedgate.cli.launcher.local_airflow import with_running_airflow
    from feedgate.core.actor import local_user
    from feedgate.core.errors import InvalidRequestError
    from feedgate.services.airflow import DagPausedError
    from feedgate.services.airflow.api import logger
    from feedgate.settings import load_settings

    if debug:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.DEBUG)
    values = parse_json(conf, "--conf")
    workspace, actor = open_workspace(with_running_airflow(load_settings(store))), local_user()

    def start() -> control.Started:
        return control.trigger(workspace, actor, name, values, delay=timedelta(seconds=delay), key=key)

    try:
        run, is_new = start()
    except DagPausedError:
        if not unpause:
            raise InvalidRequestError(f"{name} is paused. Add --unpause to unpause it and start.") from None
        control.set_paused(workspace, actor, name, False)
        run, is_new = start()
    said = f"{'Started' if is_new else 'Already started'} {name}: run {run.run_id}"
    print(printable(said), file=sys.stderr if as_json else sys.stdout, flush=True)
    if not wait and timeout is None:
        if as_json:
            print_json(run.model_dump(mode="json"))
        return
    event = control.wait(workspace, actor, run.dag_id, run.run_id, timeout)
    if as_json:
        print_json(event.model_dump(mode="json"))
    else:
        outcome = "Succeeded" if event.succeeded else "Cancelled" if event.cancelled_by else "Failed"
        result = "" if event.result is None else f" Result: {json.dumps(event.result, ensure_ascii=False)}"
        print(printable(f"{outcome} after {event.seconds or 0:.1f} s.{result}"))
    if not event.succeeded:
        raise typer.Exit(RUN_FAILED)
