"""A real Airflow on SQLite and loopback, kept in one folder.

`airflow standalone` will not do: its log servers listen on every interface.
"""

import json
import os
import secrets
import shutil
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from importlib import metadata
from pathlib import Path

from pydantic import SecretStr

from feedgate.cli.launcher.machine import (
    LOOPBACK,
    PYTHON,
    answers,
    home_of,
    is_claimed,
    local_url,
)
from feedgate.cli.launcher.processes import Program
from feedgate.core.errors import FeedgateError
from feedgate.core.installation import app_folder
from feedgate.settings import AirflowSettings, Settings

USERNAME = "admin"
_AIRFLOW = (*PYTHON, "-m", "airflow")

_WARM_AIRFLOW = (*PYTHON, "-m", "feedgate.orchestration.warm_airflow")

_KEY_BYTES = {"CORE__FERNET_KEY": 32, "API__SECRET_KEY": 32, "API_AUTH__JWT_SECRET": 64}
_HISTORY = timedelta(days=30)

_OPTIONS = {
    "CORE__LOAD_EXAMPLES": "False",
    "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "CORE__HOSTNAME_CALLABLE": "feedgate.orchestration.local.loopback_address",
    "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USERNAME}:admin",
    # One large backlog takes half of the slots, and leaves the rest for new files and reprocessing.
    "CORE__PARALLELISM": "6",
    "CORE__MAX_ACTIVE_TASKS_PER_DAG": "3",
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.2",
    # A task that a stop cut off is tried again within a minute of the next start, not five.
    "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "60",
    "SCHEDULER__ORPHANED_TASKS_CHECK_INTERVAL": "30",
    "DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "DAG_PROCESSOR__PRINT_STATS_INTERVAL": "0",
    "WORKERS__EXECUTION_API_TIMEOUT": "60",  # The first tasks come while that API is still being built.
    "API__HOST": LOOPBACK,
    "API__ENABLE_SWAGGER_UI": "False",  # It loads its scripts from the internet.
    "LOGGING__COLORED_CONSOLE_LOG": "False",
    "LOGGING__NAMESPACE_LEVELS": "http.access=WARNING airflow.api_fastapi.execution_api=WARNING",
}


def installed_version() -> str | None:
    """None without the Airflow extra."""
    try:
        return metadata.version("apache-airflow-core")
    except metadata.PackageNotFoundError:
        return None


class LocalAirflow:
    def __init__(self, home: Path, port: int) -> None:
        self._folder = home / "airflow"
        self._port = port
        self._own_dags = home / "dags"
        self._version_file = self._folder / "database-version"
        self._pruned_marker = self._folder / "pruned"
        self.password_file = self._folder / "passwords.json"
        self.starting_marker = self._folder / "starting"
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._password = _kept_secrets(self.password_file, {USERNAME: 18})[USERNAME]
        self._keys = _kept_secrets(self._folder / "keys.json", _KEY_BYTES)

    @property
    def settings(self) -> AirflowSettings:
        return AirflowSettings(
            url=local_url(self._port), username=USERNAME, password=SecretStr(self._password)
        )

    @property
    def feedgate_variables(self) -> dict[str, str]:
        return {
            "FEEDGATE_AIRFLOW__URL": local_url(self._port),
            "FEEDGATE_AIRFLOW__VERSION": "3",
            "FEEDGATE_AIRFLOW__USERNAME": USERNAME,
            "FEEDGATE_AIRFLOW__PASSWORD": self._password,
            "FEEDGATE_AIRFLOW__STARTING_MARKER": str(self.starting_marker),
        }

    def note_starting(self) -> None:
        self._own_dags.mkdir(exist_ok=True)
        self.starting_marker.touch()
        (self._folder / "port").write_text(str(self._port))

    @property
    def needs_migration(self) -> bool:
        made = (self._folder / "airflow.db").exists() and self._version_file.exists()
        return not made or self._version_file.read_text() != installed_version()

    def note_migrated(self) -> None:
        if not self._version_file.exists():  # A new database has nothing to prune.
            self._pruned_marker.touch()
        self._version_file.write_text(installed_version() or "")

    def migration(self, environment: Mapping[str, str]) -> Program:
        if not self._version_file.exists():
            # Airflow cannot finish a database whose making was cut off, and no run is in it yet.
            for part in self._folder.glob("airflow.db*"):
                part.unlink()
        command = (*_AIRFLOW, "db", "migrate")
        return Program("airflow-migration", command, self._environment(environment), runs_once=True)

    def components(self, environment: Mapping[str, str]) -> list[Program]:
        environment = self._environment(environment)
        return [
            # Tasks report to the API server, so it stays until they have ended.
            Program("airflow-api-server", (*_AIRFLOW, "api-server"), environment, stops_last=True),
            Program("airflow-dag-processor", (*_AIRFLOW, "dag-processor"), environment),
            Program("airflow-scheduler", (*_WARM_AIRFLOW, "scheduler", "--skip-serve-logs"), environment),
            Program("airflow-triggerer", (*_AIRFLOW, "triggerer", "--skip-serve-logs"), environment),
        ]

    def takes_tasks(self) -> bool:
        """The API that tasks report to is built at its first request, and for seconds nothing else is served."""
        return answers(self._port, "/execution/health")

    def pruning(self, environment: Mapping[str, str]) -> Program | None:
        """Once a day: removes old task logs, and gives the program that removes their runs.

        Airflow does neither by itself, and the tick alone adds a run each minute.
        """
        now, marker = datetime.now(UTC), self._pruned_marker
        if marker.exists() and marker.stat().st_mtime > (now - timedelta(days=1)).timestamp():
            return None
        marker.touch()
        logs, oldest = self._folder / "logs", now - _HISTORY
        folders = (*logs.glob("dag_id=*/run_id=*"), *logs.glob("dag_processor/????-??-??"))
        for folder in folders:
            if folder.stat().st_mtime < oldest.timestamp():
                shutil.rmtree(folder, ignore_errors=True)
        # Not every table: the watcher's row in `trigger` is old, and in use.
        options = ("--yes", "--skip-archive", "--batch-size=1000", "--tables=dag_run,asset_event,log,job")
        command = (*_AIRFLOW, "db", "clean", *options, f"--clean-before-timestamp={oldest.isoformat()}")
        return Program(
            "airflow-pruning", command, self._environment(environment), runs_once=True, may_fail=True
        )

    def _environment(self, base: Mapping[str, str]) -> dict[str, str]:
        local = "airflow.dag_processing.bundles.local.LocalDagBundle"
        bundles = [
            {"name": "dags-folder", "classpath": local, "kwargs": {}},
            {
                "name": "home",
                "classpath": local,
                "kwargs": {"path": str(self._own_dags), "refresh_interval": 10},
            },
        ]
        options = {
            **_OPTIONS,
            **self._keys,
            "API__PORT": str(self._port),
            "API__BASE_URL": local_url(self._port),
            "CORE__DAGS_FOLDER": str(app_folder() / "dags"),
            "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.password_file),
            "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{self._folder / 'airflow.db'}?timeout=30",
        }
        # The user's own AIRFLOW__ variables describe another Airflow, whose database we must not touch.
        foreign = ("AIRFLOW__", "AIRFLOW_CONFIG")
        return {
            **{name: value for name, value in base.items() if not name.startswith(foreign)},
            **{f"AIRFLOW__{name}": value for name, value in options.items()},
            "AIRFLOW_HOME": str(self._folder),
        }


def with_running_airflow(settings: Settings) -> Settings:
    """Lets a command use the Airflow of a `feedgate up` that runs from the same home, unless another is set."""
    home, given = home_of(settings), settings.airflow
    port = home / "airflow" / "port"
    if given.url or given.mwaa_environment or not (port.exists() and is_claimed(home)):
        return settings
    local = LocalAirflow(home, int(port.read_text()))
    found = local.settings
    airflow = given.but(
        url=found.url, username=found.username, password=found.password, starting_marker=local.starting_marker
    )
    return settings.model_copy(update={"airflow": airflow})


def _kept_secrets(path: Path, sizes: Mapping[str, int]) -> dict[str, str]:
    """Made at the first start, in a file that only its owner can read."""
    if not path.exists():
        made = {name: urlsafe_b64encode(secrets.token_bytes(size)).decode() for name, size in sizes.items()}
        draft = path.with_suffix(".draft")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump(made, file)
        draft.replace(path)
    try:
        kept = json.loads(path.read_text(encoding="utf-8"))
        return {name: str(kept[name]) for name in sizes}
    except (ValueError, LookupError, TypeError):
        raise FeedgateError(f"{path} is damaged. Delete it, and the next start makes a new one.") from None
