"""A real Airflow 2, from the environment that `make test-airflow2` makes."""

import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from feedgate.cli.launcher.tether import kill_session
from feedgate.services.airflow import connect_any
from feedgate.settings import AirflowSettings
from tests.support.servers import free_ports
from tests.support.waiting import wait_for


@contextmanager
def running_airflow2(environment_folder, home):
    [port], password, programs = free_ports(1), secrets.token_hex(8), Path(environment_folder, "bin")
    (home / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("team_dags.py"), home / "dags")
    options = {
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "CORE__HOSTNAME_CALLABLE": "loopback.address",
        "API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
        "USAGE_DATA_COLLECTION__ENABLED": "False",
    }
    (home / "config").mkdir()
    (home / "config" / "loopback.py").write_text("def address():\n    return '127.0.0.1'\n")
    environment = {
        **os.environ,
        **{f"AIRFLOW__{name}": value for name, value in options.items()},
        "AIRFLOW_HOME": str(home),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
    }

    def stop(process):
        kill_session(process.pid)  # The scheduler's DAG processor leaves its process group.
        process.wait()

    with (home / "output.log").open("wb") as log, ExitStack() as stack:
        common = {"env": environment, "cwd": home, "stdout": log, "stderr": subprocess.STDOUT}
        user = f"users create -u admin -p {password} -r Admin -f Test -l Admin -e admin@example.invalid"
        for command in ("db migrate", user):
            subprocess.run([programs / "airflow", *command.split()], check=True, **common)
        for command in (f"webserver -H 127.0.0.1 -p {port} -w 1", "scheduler --skip-serve-logs"):
            arguments = [programs / "airflow", *command.split()]
            stack.callback(stop, subprocess.Popen(arguments, start_new_session=True, **common))
        settings = AirflowSettings(
            url=f"http://127.0.0.1:{port}", version=2, username="admin", password=password
        )
        wait_for(connect_any(settings).has_started, "Airflow 2 to start", timeout=240, interval=1)
        yield settings
