"""Runs Streamlit."""

import json
import os
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from feedgate.cli.launcher.machine import (
    LOOPBACK,
    PYTHON,
    answers,
    child_environment,
    home_of,
    local_url,
    require_free_port,
)
from feedgate.core.access import is_loopback
from feedgate.core.errors import SettingsError
from feedgate.core.installation import app_folder
from feedgate.settings import Settings

_SHORTEST_COOKIE_SECRET = 32


def dashboard_command(settings: Settings, port: int, address: str = LOOPBACK) -> list[str]:
    """Flags outrank every config file and variable, so none of those can open the dashboard to others."""
    access, public = settings.access, urlsplit(settings.dashboard_url or local_url(port))
    if not (access.sign_in or is_loopback(address)):
        raise SettingsError(f"The dashboard serves {address} only with sign-in. Set access.sign_in first.")
    if not (settings.dashboard_url or is_loopback(address)):
        raise SettingsError(
            "Set dashboard_url to the address that people open, such as https://feedgate.example.com."
        )
    hosts = {LOOPBACK, "localhost", *([public.hostname] if access.sign_in else [])}
    return [
        *(*PYTHON, "-m", "feedgate.ui.serve", "run", str(app_folder() / "app.py")),
        f"--server.port={port}",
        f"--server.address={address}",
        *(f"--server.allowedHosts={host}" for host in hosts),
        # Given an origin that it does not know, Streamlit would look up this machine's public address.
        f"--browser.serverAddress={public.hostname if access.sign_in else LOOPBACK}",
        *(
            [f"--secrets.files={_write_sign_in(settings, public.geturl())}"]
            if access.sign_in == "oidc"
            else []
        ),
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


def become_dashboard(settings: Settings, port: int, address: str) -> NoReturn:
    """Replaces this process, so that a service manager's signals and logs are Streamlit's own."""
    command = dashboard_command(settings, port, address)
    require_free_port(port, "--port")
    os.execve(command[0], command, child_environment(settings))


def _write_sign_in(settings: Settings, url: str) -> Path:
    """Streamlit reads its sign-in only from a file. Only its owner can read this one."""
    oidc = settings.access.oidc
    if missing := [name for name, value in oidc if value is None]:
        raise SettingsError(f"Sign-in through OIDC needs FEEDGATE_ACCESS__OIDC__{missing[0].upper()}.")
    assert oidc.client_secret is not None
    assert oidc.cookie_secret is not None
    if len(oidc.cookie_secret.get_secret_value()) < _SHORTEST_COOKIE_SECRET:
        raise SettingsError(
            f"access.oidc.cookie_secret needs {_SHORTEST_COOKIE_SECRET} random characters or more."
        )
    values = {
        "redirect_uri": f"{url.rstrip('/')}/oauth2callback",
        "server_metadata_url": oidc.metadata_url,
        "client_id": oidc.client_id,
        "client_secret": oidc.client_secret.get_secret_value(),
        "cookie_secret": oidc.cookie_secret.get_secret_value(),
        "client_kwargs.scope": oidc.scope,
        "client_kwargs.prompt": oidc.prompt,
    }
    path = home_of(settings) / "sign-in.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.touch(0o600, exist_ok=False)
    path.write_text("[auth]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items()))
    return path
