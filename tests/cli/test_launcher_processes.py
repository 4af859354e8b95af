import os
import sys
import time
from datetime import UTC, datetime

import psutil
import pytest

from feedgate.cli.launcher import processes as module
from feedgate.cli.launcher.local_airflow import LocalAirflow
from feedgate.cli.launcher.processes import Processes, Program
from feedgate.core.errors import FeedgateError
from tests.support.waiting import wait_for


@pytest.fixture
def said():
    return []


@pytest.fixture
def processes(tmp_path, said):
    with (tmp_path / "lock").open("w") as lock:
        running = Processes(tmp_path, lock.fileno(), said.append)
        yield running
        running.stop()


def script(code, **options):
    return Program("child", [sys.executable, "-u", "-c", code], os.environ, **options)


def test_a_program_that_keeps_dying_is_restarted_and_then_given_up(processes, said, tmp_path):
    processes.start(script("print('the cause'); raise SystemExit(1)"))
    with pytest.raises(FeedgateError, match=f"child could not run.*{tmp_path / 'child.log'}"):
        wait_for(processes.tend, "the launcher to give up")
    assert len(said) == 3
    assert (tmp_path / "child.log").read_text() == "the cause\n" * 4


def test_a_one_off_program_may_end(processes, said):
    program = script("pass", runs_once=True)
    processes.start(program)
    wait_for(lambda: processes.tend() or not processes.is_running(program), "the program to end")
    assert said == []


def test_a_deaf_program_is_ended_with_a_child_in_another_process_group(processes, tmp_path):
    processes.start(
        script(
            "import os, signal, time\n"
            "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
            "if os.fork() == 0:\n"
            "    os.setpgid(0, 0)\n"
            "    print(os.getpid())\n"
            "time.sleep(600)"
        )
    )
    grandchild = psutil.Process(int(wait_for((tmp_path / "child.log").read_text, "the grandchild")))
    processes.stop()
    assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE


def test_a_long_log_is_rotated_while_its_program_runs(processes, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "LOG_BYTES", 10)
    processes.start(script("import os, time; os.write(1, b'x' * 20); time.sleep(600)"))
    previous = tmp_path / "child.previous.log"
    wait_for(lambda: processes.tend() or previous.exists(), "the rotation")
    assert (previous.read_text(), (tmp_path / "child.log").read_text()) == ("x" * 20, "")


def test_airflows_history_is_cut_to_thirty_days_once_a_day(tmp_path):
    airflow, runs = LocalAirflow(tmp_path, 8080), tmp_path / "airflow" / "logs" / "dag_id=a"
    for days in (29, 31):
        (runs / f"run_id={days}").mkdir(parents=True)
        os.utime(runs / f"run_id={days}", (time.time() - days * 86400,) * 2)
    command = airflow.pruning({}).command
    oldest = datetime.fromisoformat(command[-1].removeprefix("--clean-before-timestamp="))
    assert ((datetime.now(UTC) - oldest).days, airflow.pruning({})) == (30, None)
    assert [run.name for run in runs.iterdir()] == ["run_id=29"]


def test_a_damaged_password_file_is_said(tmp_path):
    LocalAirflow(tmp_path, 8080).password_file.write_text("{")
    with pytest.raises(FeedgateError, match=r"passwords\.json is damaged"):
        LocalAirflow(tmp_path, 8080)
