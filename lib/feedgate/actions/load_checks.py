"""The doctor's check of the loads' sources and targets. It only connects, and changes nothing."""

import os
from pathlib import Path

from feedgate.actions.doctor import Finding
from feedgate.core.errors import FeedgateError
from feedgate.core.load_settings import Database, SourceSettings
from feedgate.core.words import listed
from feedgate.intake.workspace import Workspace
from feedgate.loading import catalog
from feedgate.loading.errors import LoadError


def check_databases(workspace: Workspace) -> Finding:
    loads = catalog.configured(workspace.settings)
    databases: list[tuple[str, Database]] = [*loads.sources.items(), *loads.targets.items()]
    faults = []
    for name, database in databases:
        try:
            _reach(name, database)
        except FeedgateError as error:
            faults.append(str(error))
    for load in catalog.table_loads(workspace.settings).values():
        try:
            catalog.rules_of(load)
        except FeedgateError as error:
            faults.append(str(error))
    if faults:
        return Finding("failed", " ".join(faults))
    sources = f"Loads read from {listed(list(loads.sources))}. " if loads.sources else ""
    message = f"{sources}Tables go to {listed(list(loads.targets))}."
    if unseen := [name for name, database in databases if database.connection]:
        message += f" Not tried, because only Airflow can read their connections: {listed(unseen)}."
    return Finding("ok", message)


def _reach(name: str, database: Database) -> None:
    if database.connection:
        return
    if isinstance(database, SourceSettings):
        from feedgate.loading.sources import open_source

        with open_source(name, database, ""):
            return
    if database.dialect == "duckdb":  # Opening it would keep loads and readers waiting.
        path = catalog.duckdb_file(database).absolute()
        if not os.access(next(filter(Path.exists, (path, *path.parents))), os.W_OK):
            raise LoadError(f"Feedgate may not write to {path}, the target {name}. Change its permissions.")
        return
    from feedgate.loading.targets import open_target

    with open_target(name, database):  # type: ignore[arg-type]
        return
