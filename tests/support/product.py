"""The real `feedgate up`, in a process of its own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property

import psutil

from feedgate.settings import AirflowSettings, S3Settings, Settings
from tests.support.servers import free_ports
from tests.support.waiting import wait_for

FEEDGATE = (sys.executable, "-m", "feedgate")

# Nothing loads until a test makes these connections and starts a DAG.
LOADS = {
    "chunk_rows": 4,
    "sources": {"erp": {"connection": "test_erp"}},
    "targets": {"dw": {"connection": "test_dw"}},
    "tables": {
        "items": {"source": "erp", "target": "dw", "query": "SELECT * FROM items"},
        "keyed": {"source": "erp", "query": "SELECT * FROM items", "mode": "merge", "key": ["id"]},
    },
}
LOAD_VARIABLES = {"FEEDGATE_LOADS": json.dumps(LOADS)}


def foreign_airflow(folder):
    """A variable that describes the user's own Airflow, whose database must never be touched."""
    return {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder / 'their-own-airflow.db'}"}


def family(process):
    launcher = psutil.Process(process.pid)
    return [launcher, *launcher.children(recursive=True)]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Product:
    def __init__(self, folder, store, options, endpoint, variables, command, ports):
        self.home = folder / ".feedgate"
        self.port, self.airflow_port = ports or free_ports(2)
        self.dashboard_url = f"http://127.0.0.1:{self.port}"
        self.store = str(store or self.home / "store")
        self._endpoint = endpoint
        self._output = folder / f"up-{self.port}.out"
        arguments = ["up", f"--port={self.port}", f"--airflow-port={self.airflow_port}", *options]
        if store:
            arguments.append(f"--store={store}")
        environment = {**os.environ, "FEEDGATE_S3__ENDPOINT_URL": endpoint or "", **(variables or {})}
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, *arguments], cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT
            )

    @property
    def output(self):
        return self._output.read_text()

    @property
    def airflow(self):
        """The settings of the local Airflow; empty ones when there is none."""
        passwords = self.home / "airflow" / "passwords.json"
        if not passwords.exists():
            return AirflowSettings()
        [(username, password)] = json.loads(passwords.read_text()).items()
        url = f"http://127.0.0.1:{self.airflow_port}"
        return AirflowSettings(url=url, username=username, password=password)

    @property
    def settings(self):
        s3 = S3Settings(endpoint_url=self._endpoint)
        return Settings(store=self.store, home=self.home, s3=s3, airflow=self.airflow)

    @cached_property
    def workspace(self):
        from feedgate.actions.workspace import open_workspace

        return open_workspace(self.settings)

    def wait_to_print(self, words):
        def printed():
            has_ended = self.process.poll() is not None
            if has_ended and words not in self.output:
                raise RuntimeError(f"`feedgate up` ended without printing {words!r}:\n{self.output}")
            return words in self.output

        wait_for(printed, f"`feedgate up` to print {words!r}", timeout=240)


@contextmanager
def running_product(
    folder, store=None, *options, endpoint=None, variables=None, command=FEEDGATE, ports=None, until="Ready."
):
    """Runs `feedgate up [options]` from `folder`. An `s3://` store needs its server's `endpoint`."""
    folder.mkdir(parents=True, exist_ok=True)
    product = Product(folder, store, options, endpoint, variables, command, ports)
    try:
        product.wait_to_print(until)
        yield product
    finally:
        product.process.terminate()
        try:
            product.process.wait(60)
        finally:
            product.process.kill()
