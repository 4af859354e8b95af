"""Feedgate as a user installs it, run where there is no checkout."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from feedgate.services.airflow import INGEST_DAG, connect
from tests.support.deliveries import deliver, wait_until_in
from tests.support.product import family, foreign_airflow, is_alive, running_product
from tests.support.programs import ROOT
from tests.support.waiting import wait_for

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


def judge_one_file(product, path="crm_orders_20260115.csv"):
    deliver(product.workspace, path)
    return wait_until_in(product.workspace, "processed", path).last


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


@pytest.mark.ends_product
def test_kill_9_leaves_no_orphan_and_a_git_install_then_runs_its_own_dags_and_keeps_everything(
    product, source, tmp_path
):
    """Two things in one test, because each needs a start of Airflow."""
    first, folder = product, product.home.parent
    deliver(first.workspace, "restart_orders_20260115.csv")
    run_id = wait_until_in(first.workspace, "processed", "restart_orders_20260115.csv").last.by.run
    password, processes = first.airflow.password, family(first.process)
    first.process.kill()
    wait_for(lambda: not any(map(is_alive, processes)), "every process to end")

    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Source"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    command = install(tmp_path, f"feedgate[airflow] @ git+{source.as_uri()}")
    shutil.rmtree(source)

    ports = first.port, first.airflow_port
    with running_product(folder, command=command, ports=ports, variables=foreign_airflow(folder)) as second:
        airflow = connect(second.airflow)
        assert second.airflow.password == password
        assert airflow.run(INGEST_DAG, run_id) is not None
        wait_for(
            lambda: "feedgate/_app/dags" in airflow.dag(INGEST_DAG).file, "the installed DAG", interval=0.5
        )
        deliver(second.workspace, "restart_orders_20260116.csv")
        attempt = judge_one_file(second, "installed_orders_20260115.csv")
        assert attempt.outcome == "passed"
        assert attempt.by.run.startswith(("asset_triggered", "scheduled"))
        again = wait_until_in(second.workspace, "processed", "restart_orders_20260116.csv")
        assert again.last.outcome == "duplicate"
    assert not (folder / "their-own-airflow.db").exists()
