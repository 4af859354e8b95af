"""Task code that is quicker to check outside a scheduler. Each case has a process, as in Airflow."""

import os
import subprocess
import sys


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
