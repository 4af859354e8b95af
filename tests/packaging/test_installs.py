"""Feedgate as a user installs it, run where there is no checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.deliveries import deliver, wait_until_in
from tests.support.product import running_product
from tests.support.programs import ROOT

UV = (sys.executable, "-m", "uv", "--quiet")
SOURCES = ("pyproject.toml", "README.md", "app.py", ".gitignore", ".streamlit", "dags", "lib", "pages")


@pytest.fixture
def source(tmp_path):
    """A copy, so that nothing installed can lean on the checkout."""
    copy = tmp_path / "source"
    copy.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    return copy


def install(folder, requirement):
    pins, environment = folder / "pins.txt", folder / "environment"
    lines = (ROOT / "requirements-dev.txt").read_text().splitlines(keepends=True)
    pins.write_text("".join(line for line in lines if not line.startswith("-e")))
    subprocess.run([*UV, "venv", "--python", sys.executable, environment], check=True)
    subprocess.run([*UV, "pip", "install", "--python", environment, "-c", pins, requirement], check=True)
    return [environment / "bin" / "feedgate"]


def judge_one_file(product):
    deliver(product.workspace, "crm_orders_20260115.csv")
    return wait_until_in(product.workspace, "processed", "crm_orders_20260115.csv").last


def test_a_wheel_without_the_airflow_extra_watches_in_process_and_draws(source, tmp_path, page):
    (source / ".streamlit" / "secrets.toml").write_text("")
    subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        carried = {name.removeprefix("feedgate/_app/") for name in archive.namelist() if "/_app/" in name}
    scripts = {
        str(path.relative_to(source)) for name in ("dags", "pages") for path in source.glob(f"{name}/*.py")
    }
    assert carried == {"app.py", ".streamlit/config.toml", *scripts}
    shutil.rmtree(source)

    with running_product(tmp_path / "work", command=install(tmp_path, wheel)) as product:
        assert "not installed" in product.output
        attempt = judge_one_file(product)
        assert (attempt.outcome, attempt.by.run) == ("passed", None)
        page.goto(product.dashboard_url)
        page.get_by_role("heading", name="Overview").wait_for(timeout=90_000)


def test_a_git_install_with_the_airflow_extra_runs_the_dags_that_it_carries(source, tmp_path):
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Source"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    command = install(tmp_path, f"feedgate[airflow] @ git+{source.as_uri()}")
    shutil.rmtree(source)

    with running_product(tmp_path / "work", command=command) as product:
        attempt = judge_one_file(product)
        assert attempt.outcome == "passed"
        assert attempt.by.run.startswith(("asset_triggered", "scheduled"))
