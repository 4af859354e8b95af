"""Runs Streamlit."""

import os
from typing import NoReturn

from feedgate.cli.launcher.machine import (
    LOOPBACK,
    PYTHON,
    answers,
    app_folder,
    child_environment,
    require_free_port,
)
from feedgate.settings import Settings


def dashboard_command(port: int) -> list[str]:
    """Flags outrank every config file and variable, so none of those can open the dashboard to others."""
    return [
        *(*PYTHON, "-m", "streamlit", "run", str(app_folder() / "app.py")),
        f"--server.port={port}",
        f"--server.address={LOOPBACK}",
        f"--server.allowedHosts={LOOPBACK}",
        "--server.allowedHosts=localhost",
        "--server.enableCORS=true",
        "--server.enableXsrfProtection=true",
        "--server.baseUrlPath=",
        "--server.headless=true",
        "--server.fileWatcherType=none",
        "--client.showErrorDetails=none",
        "--browser.gatherUsageStats=false",
    ]


def dashboard_answers(port: int) -> bool:
    return answers(port, "/_stcore/health")


def become_dashboard(settings: Settings, port: int) -> NoReturn:
    """Replaces this process, so that a service manager's signals and logs are Streamlit's own."""
    require_free_port(port, "--port")
    command = dashboard_command(port)
    os.execve(command[0], command, child_environment(settings))
