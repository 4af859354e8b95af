"""Task code that is quicker to check outside a scheduler. Each case has a process, as in Airflow."""

import os
import subprocess
import sys

from tests.support.github import REPO, TOKEN, github_server


def run(code, tmp_path):
    environment = {**os.environ, "AIRFLOW_HOME": str(tmp_path / "airflow")}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_a_librarys_message_never_reaches_the_log(tmp_path):
    code = (
        "from feedgate.orchestration import tasks\n"
        "tasks.airflow_workspace = lambda: int('private' + 'cell')\n"
        "tasks.run_tick()"
    )
    result = run(code, tmp_path)
    assert "TaskFaultError: A fault in Feedgate stopped the work (ValueError)" in result.stderr
    assert "privatecell" not in result.stdout + result.stderr


def test_with_no_store_named_a_task_refuses_to_use_a_folder_of_its_own(tmp_path):
    result = run("from feedgate.orchestration import tasks; tasks.run_tick()", tmp_path)
    assert "Set FEEDGATE_STORE" in result.stderr
    assert not (tmp_path / ".feedgate").exists()


def test_airflows_variables_name_the_repository_where_our_settings_are_silent(desk, tmp_path, monkeypatch):
    desk.land("crm_orders_20260101.csv", "sku\nK1\n")
    with github_server() as github:
        for name, value in {
            "FEEDGATE_STORE": desk.store.url(),
            "FEEDGATE_GITHUB__API_URL": github.address,
            "AIRFLOW_VAR_GITHUB_REPO": f"{REPO}\n",
            "AIRFLOW_VAR_GITHUB_TOKEN": TOKEN,
        }.items():
            monkeypatch.setenv(name, value)
        code = (
            "import os\n"
            "from feedgate.orchestration.tasks import SYSTEM, airflow_workspace, ingest\n"
            "ingest(airflow_workspace(), SYSTEM)\n"
            "os.environ['FEEDGATE_GITHUB__REPO'] = 'ours/first'\n"
            "print(airflow_workspace().settings.github.repo)"
        )
        result = run(code, tmp_path)
    assert result.stdout.endswith("ours/first\n"), result.stderr
    assert [inputs["table_name"] for inputs in github.dispatched] == ["orders"]
