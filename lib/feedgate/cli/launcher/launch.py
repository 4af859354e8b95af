"""One run of `feedgate up`, from its first check to its last process."""

import os
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from feedgate.cli.launcher.dashboard import dashboard_answers, dashboard_command
from feedgate.cli.launcher.local_airflow import USERNAME, LocalAirflow, installed_version
from feedgate.cli.launcher.machine import child_environment, claim_home, home_of, local_url, require_free_port
from feedgate.cli.launcher.processes import Processes, Program
from feedgate.core.actor import SYSTEM
from feedgate.core.errors import FeedgateError
from feedgate.services.airflow import connect, connect_any
from feedgate.settings import Settings

if TYPE_CHECKING:
    from feedgate.actions.workspace import Workspace

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AIRFLOW_START_SECONDS = 180


def launch(settings: Settings, *, demo: bool, port: int, airflow_port: int) -> None:
    """Returns when asked to stop, and raises when something cannot run. Either way it leaves no process."""
    home, team_airflow = home_of(settings), connect_any(settings.airflow)
    wants_local = settings.airflow.enabled and team_airflow is None
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _stop_on_signals()
        lock = stack.enter_context(claim_home(home, local_url(port)))
        require_free_port(port, "--port")
        environment = child_environment(settings)
        environment["FEEDGATE_DASHBOARD_URL"] = url = settings.dashboard_url or local_url(port)
        settings = settings.model_copy(update={"dashboard_url": url})
        local = None
        (home / "airflow" / "port").unlink(missing_ok=True)  # Of an earlier start.
        if wants_local and installed_version():
            if airflow_port == port:
                raise FeedgateError("The dashboard and Airflow need a port each. Set --airflow-port too.")
            require_free_port(airflow_port, "--airflow-port")
            local = LocalAirflow(home, airflow_port)
            local.note_starting()
            environment |= local.feedgate_variables

        processes = Processes(home / "logs", lock, _say)
        stack.callback(processes.stop)
        processes.start(Program("dashboard", dashboard_command(settings, port), environment))
        migration = local.migration(environment) if local and local.needs_migration else None
        if migration:
            processes.start(migration)

        from feedgate.actions.workspace import open_workspace  # Loads while the children start.

        workspace = open_workspace(settings)
        _wait(processes, lambda: dashboard_answers(port))
        _say(f"Dashboard  {local_url(port)}")
        _say(f"Store      {environment['FEEDGATE_STORE']}")
        _say(f"Logs       {home / 'logs'}")
        _open_browser(local_url(port))
        if demo:  # Before anything that ingests: the sample's deliveries are dated back.
            _fill_sample(workspace)

        if local:
            _say("Airflow    starting; the dashboard works meanwhile")
            if migration:
                _wait(processes, lambda: not processes.is_running(migration))
                local.note_migrated()
            for component in local.components(environment):
                processes.start(component)
            _await_local_airflow(processes, local)
        elif team_airflow:
            _say(f"Airflow    {team_airflow.address}: {team_airflow.health().message}")
        else:
            why = "not installed (it is the `airflow` extra)" if wants_local else "not used"
            _say(f"Airflow    {why}; this process watches incoming/")
        in_airflow = (local or team_airflow) and settings.airflow.has_own_dags
        has_ended: Callable[[], bool] = (lambda: False) if in_airflow else _watch_in_process(workspace, stack)
        _say("Ready. Ctrl-C stops everything.")
        while not has_ended():
            if pruning := local and local.pruning(environment):
                processes.start(pruning)
            _pause(processes)


def _say(line: str) -> None:
    with suppress(OSError):  # The terminal may have closed.
        os.write(sys.stdout.fileno(), os.fsencode(f"{line}\n"))


def _stop_on_signals() -> None:
    def stop(*_: object) -> None:
        # A closing terminal may send SIGHUP twice. A second Ctrl-C ends this process at once, and then
        # the tethers end the rest.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _say("\nStopping.")
        raise KeyboardInterrupt

    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in _STOP_SIGNALS:
        if not (number == signal.SIGHUP and under_nohup):
            signal.signal(number, stop)


def _wait(processes: Processes, until: Callable[[], bool]) -> None:
    while not until():
        _pause(processes)


def _pause(processes: Processes) -> None:
    time.sleep(0.2)
    processes.tend()


def _open_browser(url: str) -> None:
    # Without a screen, `webbrowser` would start a text browser in this very terminal.
    has_screen = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_screen and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()


def _fill_sample(workspace: "Workspace") -> None:
    from feedgate.demo.fill import fill

    _say("Sample     checking the store, and filling it if it is empty")
    fill(workspace)
    label = workspace.ledger.label
    _say("Sample     ready" if label and label.sample else "Sample     left out: the store has other data")


def _await_local_airflow(processes: Processes, local: LocalAirflow) -> None:
    airflow = connect(local.settings)
    assert airflow is not None
    deadline = time.monotonic() + _AIRFLOW_START_SECONDS
    _wait(processes, lambda: (local.takes_tasks() and airflow.has_started()) or time.monotonic() > deadline)
    local.starting_marker.unlink(missing_ok=True)
    _say(f"Airflow    {airflow.address} (user {USERNAME}, password in {local.password_file})")
    if not (health := airflow.health()).ok:
        _say(f"Airflow    {health.message}")


def _watch_in_process(workspace: "Workspace", stack: ExitStack) -> Callable[[], bool]:
    """Returns a check of whether the watch has ended, which raises what ended it."""
    from feedgate.actions.ingest import watch

    stop = threading.Event()
    watching = stack.enter_context(ThreadPoolExecutor(1)).submit(watch, workspace, SYSTEM, stop)
    stack.callback(stop.set)
    return lambda: watching.done() and watching.result() is None
