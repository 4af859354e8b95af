"""Runs the services of deploy/compose.yaml as plain processes on loopback, with its commands and settings."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from feedgate.cli.launcher.machine import answers
from feedgate.settings import AirflowSettings, S3Settings, Settings
from tests.support.postgres import postgres_server
from tests.support.programs import ROOT, find_compose, find_redis
from tests.support.servers import free_ports, seaweedfs_server
from tests.support.waiting import wait_for

INSTALL = ROOT / ".tools" / "celery"  # The image's /opt/feedgate. `make bench-celery` makes it.
WORKERS = ("worker-1", "worker-2")
# A lease that names this host is free as soon as its process is gone. Another machine's must run out.
_WORKER_ELSEWHERE = """
import types
from feedgate.orchestration import warm_airflow
from feedgate.store import lease
lease.socket = types.SimpleNamespace(gethostname=lambda: {name!r})
warm_airflow.main()
"""


class Cluster:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        config = _resolved_config(folder)
        dashboard = json.loads(config)["services"]["dashboard"]["environment"]
        os.environ.update({name: value for name, value in dashboard.items() if name.startswith("AWS_")})
        endpoint, database = stack.enter_context(seaweedfs_server()), stack.enter_context(postgres_server())
        redis, self._api_port, self._dashboard_port = free_ports(3)
        for there, here in {
            "http://seaweedfs:8333": endpoint,
            "@postgres:5432/postgres": "@" + database.url.rpartition("@")[2],
            "@redis:6379": f"@127.0.0.1:{redis}",
            '"6379"': f'"{redis}"',
            "api-server:8080": f"127.0.0.1:{self._api_port}",
            "--port 8080": f"--port {self._api_port}",
            '"8501"': f'"{self._dashboard_port}"',
            "0.0.0.0": "127.0.0.1",
            "/opt/feedgate": str(INSTALL),
            "airflow.utils.net.get_host_ip_address": "feedgate.orchestration.local.loopback_address",
            "$$": "$",
        }.items():
            assert there in config, f"compose.yaml no longer has {there}."
            config = config.replace(there, here)
        self._services = json.loads(config)["services"]
        airflow = AirflowSettings(
            url=f"http://127.0.0.1:{self._api_port}",
            username=dashboard["FEEDGATE_AIRFLOW__USERNAME"],
            password=dashboard["FEEDGATE_AIRFLOW__PASSWORD"],
        )
        s3 = S3Settings(endpoint_url=endpoint)
        self.settings = Settings(store=dashboard["FEEDGATE_STORE"], s3=s3, airflow=airflow)

    def start(self) -> None:
        self._start("redis", [find_redis(), *self._services["redis"]["command"][1:]])
        for name in ("database-setup", "bucket-setup"):
            self._start(name)
            assert self.processes[name].wait() == 0, self._log_of(name)
            del self.processes[name]
        for name in ("api-server", "scheduler", "dag-processor", "triggerer", "dashboard"):
            self._start(name)
        python, _, _, *arguments = self._services["worker"]["command"]
        for name in WORKERS:
            # A worker's log server would listen on every interface.
            options = ["--skip-serve-logs", f"--celery-hostname={name}"]
            self._start(
                "worker", [python, "-c", _WORKER_ELSEWHERE.format(name=name), *arguments, *options], name
            )
        for port, path in ((self._api_port, "/execution/health"), (self._dashboard_port, "/_stcore/health")):
            wait_for(lambda at=(port, path): self.is_whole() and answers(*at), path, 240, interval=1)

    def is_whole(self) -> bool:
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} has stopped:\n{self._log_of(name)}"
        return True

    def kill(self, name: str) -> None:
        """As a power cut would: with all its tasks, and no last word."""
        if (process := self.processes.pop(name, None)) and process.poll() is None:
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            for end in (psutil.Process.suspend, psutil.Process.kill):
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        end(member)
            process.wait()

    def _start(self, service: str, command: list[str] | None = None, name: str = "") -> None:
        name, described = name or service, self._services[service]
        home = self._folder / name
        (home / "tmp").mkdir(parents=True)
        own = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": f"{INSTALL}/bin:{os.environ['PATH']}"}
        with (home / "output").open("wb") as output:
            self.processes[name] = subprocess.Popen(
                command or described["command"],
                cwd=home,
                env={**os.environ, **described.get("environment", {}), **own},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._stack.callback(self.kill, name)

    def _log_of(self, name: str) -> str:
        return (self._folder / name / "output").read_text(errors="replace")[-3000:]


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="cluster-") as folder, ExitStack() as stack:
        cluster = Cluster(Path(folder), stack)
        cluster.start()
        yield cluster


def _resolved_config(folder: Path) -> str:
    """Compose's own reading of the file, as JSON. No one signs in, so the provider is a closed loopback port."""
    secrets = folder / "secrets.env"
    subprocess.run(["sh", ROOT / "deploy" / "secrets.sh", secrets], check=True)
    sign_in = {
        "OIDC_METADATA_URL": "http://127.0.0.1:1/",
        "OIDC_CLIENT_ID": "feedgate",
        "OIDC_CLIENT_SECRET": "unused",
        "ADMIN_EMAIL": "admin@example.invalid",
    }
    files = [f"--file={ROOT / 'deploy' / 'compose.yaml'}", f"--env-file={secrets}"]
    command = [find_compose(), *files, "config", "--format=json"]
    return subprocess.check_output(command, env=os.environ | sign_in, text=True)
