"""`feedgate doctor`."""

import typer

from feedgate.cli.output import COULD_NOT_RUN, JsonOption, StoreOption, print_json, print_table


def doctor(store: StoreOption = None, as_json: JsonOption = False) -> None:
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
    if any(finding.state == "failed" for finding in findings.values()):
        raise typer.Exit(COULD_NOT_RUN)
