"""What deploy/ promises, as far as it can be told without a Docker engine."""

import os
import re
import subprocess

from ruamel.yaml import YAML

from feedgate.cli.launcher.dashboard import dashboard_command
from feedgate.settings import Settings, load_settings
from tests.support.programs import ROOT

TEXT = (ROOT / "deploy" / "compose.yaml").read_text()
SERVICES = YAML(typ="safe").load(TEXT)["services"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_no_service_runs_as_root():
    [own_user] = re.findall(r"^USER (.+)", (ROOT / "deploy" / "Dockerfile").read_text(), re.MULTILINE)
    for service in SERVICES.values():
        user = service.get("user", own_user if service["image"] == "feedgate:local" else "root")
        assert user.partition(":")[0] not in ("root", "0")
        assert service["cap_drop"] == ["ALL"]


def test_the_workers_load_into_one_warehouse_that_is_kept():
    dockerfile = (ROOT / "deploy" / "Dockerfile").read_text()
    home, working = Settings().home, re.findall(r"^WORKDIR (.+)", dockerfile, re.MULTILINE)[-1]
    assert SERVICES["worker"]["volumes"] == [f"warehouse:{working}/{home}"]
    assert f"RUN mkdir {home}" in dockerfile.partition("\nUSER ")[2]


def test_no_secret_has_a_default():
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service.get("environment", {}).items()
        if re.search(r"(PASSWORD|SECRET|KEY|KEY_ID|_CONN|BROKER_URL)$", name)
    ]
    assert secrets
    assert all(re.search(r"\$\{\w+:\?", value) for value in secrets)


def test_the_script_writes_every_needed_setting_for_its_owner_and_never_replaces_them(tmp_path):
    command = ["sh", ROOT / "deploy" / "secrets.sh", file := tmp_path / ".env"]
    subprocess.run(command, check=True)
    written = file.read_text()
    assert set(re.findall(r"^(\w+)=", written, re.MULTILINE)) == set(re.findall(r"\$\{(\w+):\?", TEXT))
    assert file.stat().st_mode & 0o777 == 0o600
    assert subprocess.run(command, capture_output=True, check=False).returncode != 0
    assert file.read_text() == written


def test_the_dashboard_has_the_sign_in_that_its_address_needs(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"FEEDGATE_HOME": str(tmp_path)})
    for name, value in SERVICES["dashboard"]["environment"].items():
        os.environ[name] = re.sub(r"\$\{\w+:-(.*?)}", r"\1", re.sub(r"\$\{\w+:\?.*?}", "x" * 32, value))
    settings, (*_, address, _, port) = load_settings(), SERVICES["dashboard"]["command"]
    assert f"--server.address={address}" in dashboard_command(settings, int(port), address)
    assert settings.access.sign_in == "oidc"
