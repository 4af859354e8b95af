"""`feedgate up` and `feedgate dashboard`."""

from typing import Annotated

import typer

from feedgate.cli.output import StoreOption

PortOption = Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The dashboard's port.")]


def up(
    demo: Annotated[bool, typer.Option("--demo", help="Fill an empty store with sample data.")] = False,
    port: PortOption = 8501,
    airflow_port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="N", help="The local Airflow's port.")
    ] = 8080,
    no_airflow: Annotated[
        bool, typer.Option("--no-airflow", help="Use no Airflow: watch incoming/ in this process.")
    ] = False,
    store: StoreOption = None,
) -> None:
    """Run the dashboard and a local Airflow, on this machine only."""
    from feedgate.cli.launcher.launch import launch
    from feedgate.settings import load_settings

    settings = load_settings(store)
    if no_airflow:
        settings = settings.model_copy(update={"airflow": settings.airflow.but(enabled=False)})
    launch(settings, demo=demo, port=port, airflow_port=airflow_port)


def dashboard(
    port: PortOption = 8501,
    address: Annotated[str, typer.Option(help="Any but loopback needs sign-in.")] = "127.0.0.1",
    store: StoreOption = None,
) -> None:
    """Run the dashboard alone. Airflow or `feedgate ingest --watch` takes the files."""
    from feedgate.cli.launcher.dashboard import become_dashboard
    from feedgate.settings import load_settings

    become_dashboard(load_settings(store), port, address)
