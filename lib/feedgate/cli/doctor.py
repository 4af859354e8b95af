"""`feedgate doctor`."""

import sys
from typing import Annotated

import typer

from feedgate.cli.output import (
    BAD_DATA,
    COULD_NOT_RUN,
    JsonOption,
    StoreOption,
    print_json,
    print_table,
    printable,
)
from feedgate.core.words import counted


def doctor(
    verify: Annotated[
        bool, typer.Option("--verify", help="Also read every file, and check it against the ledger.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the store, Airflow and each service, and say how to mend what fails."""
    from feedgate.actions.doctor import examine
    from feedgate.cli.launcher.local_airflow import with_running_airflow
    from feedgate.core.actor import local_user
    from feedgate.settings import load_settings

    findings = examine(with_running_airflow(load_settings(store)), local_user())
    if as_json:
        for name, finding in findings.items():
            print_json({"check": name, "state": finding.state, "message": finding.message})
    else:
        print_table(("Check", "State", "Detail"), ((n, f.state, f.message) for n, f in findings.items()))
    is_damaged = verify and not _verify(store, as_json)
    if any(finding.state == "failed" for finding in findings.values()):
        raise typer.Exit(COULD_NOT_RUN)
    if is_damaged:
        raise typer.Exit(BAD_DATA)


def _verify(store: str | None, as_json: bool) -> bool:
    from feedgate.actions.verifying import verify
    from feedgate.cli.opening import opened
    from feedgate.cli.results import ResultPrinter
    from feedgate.core.actor import local_user

    printer = ResultPrinter(as_json)
    with printer.progress("Verifying feeds"):
        findings = verify(opened(store), local_user(), printer.reach)
    for finding in findings:
        state = "failed" if finding.is_fault else "notice"
        if as_json:
            print_json({"check": "Ledger", "state": state, "key": finding.key, "message": finding.message})
        else:
            print(printable(f"{state:7} {finding.key}  {finding.message}"))
    faults = sum(finding.is_fault for finding in findings)
    outcome = f"differ in {counted(faults, 'place')}" if faults else "agree"
    print(f"The ledger and the objects {outcome}.", file=sys.stderr)
    return not faults
