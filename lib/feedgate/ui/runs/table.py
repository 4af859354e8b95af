"""Runs, as a table."""

from collections.abc import Callable, Mapping, Sequence

from feedgate.services.airflow import Run
from feedgate.ui import states
from feedgate.ui.desk import Desk
from feedgate.ui.runs.words import look_of, took, why_started
from feedgate.ui.tables import on_request, show_records, text_column, time_column


def show_run_table(
    desk: Desk,
    listed: Sequence[Run],
    names: Mapping[str, str],
    on_open: Callable[[Run], None],
    choosable: bool = False,
) -> list[Run]:
    """Gives the chosen runs. `names` has what people call each DAG, by its id."""
    runs = {f"{run.dag_id} {run.run_id}": run for run in listed}
    moments = (run.started_at or run.due_at or run.queued_at for run in runs.values())
    chosen = show_records(
        "runs",
        list(runs),
        {
            "State": [states.state_cell(look_of(run.state)) for run in runs.values()],
            "DAG": [names.get(run.dag_id, run.dag_id) for run in runs.values()],
            "Start": [moment and desk.local(moment).replace(tzinfo=None) for moment in moments],
            "Took": [took(run.seconds) for run in runs.values()],
            "Why": [why_started(run) for run in runs.values()],
            "Run": [run.run_id for run in runs.values()],
        },
        "Airflow's runs, newest first",
        lambda key: on_open(runs[key]),
        {
            "State": states.state_column("State", 95, pinned=True),
            "DAG": text_column(210),
            "Start": time_column("Start", desk.workspace.settings.timezone),
            "Took": text_column(60),
            "Why": text_column(85),
            "Run": on_request(text_column(260)),
        },
        most_rows=10,
        choosable=choosable,
    )
    return [runs[key] for key in chosen]
