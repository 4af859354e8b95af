import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from feedgate.actions.tick import tick
from feedgate.core.actor import SYSTEM
from feedgate.core.scratch import scratch_file, scratch_folder

HOLDER = """
from feedgate.core.scratch import scratch_file
with scratch_file(b"a partner's rows") as path:
    print(path, flush=True)
    input()
"""


@pytest.fixture
def temp(tmp_path, monkeypatch):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def holder():
    process = subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    return process, Path(process.stdout.readline().decode().strip())


def test_what_a_killed_process_left_goes_with_the_next_process_or_tick_and_no_sooner(temp, desk):
    (bystander := temp / "feedgate-notes").mkdir()
    first, firsts = holder()
    with first:
        tick(desk.workspace, SYSTEM)
        assert firsts.exists()
        first.kill()
    second, seconds = holder()
    with second:
        assert list(temp.glob("*/*")) == [seconds]
        second.kill()
    tick(desk.workspace, SYSTEM)
    assert list(temp.iterdir()) == [bystander]


def test_each_is_private_and_gone_after_its_use():
    with scratch_folder() as folder:
        (folder / "rows").write_text("K1")
        with scratch_file(b"K2") as file:
            assert (file.read_bytes(), file.parent.stat().st_mode & 0o777) == (b"K2", 0o700)
        assert (file.exists(), (folder / "rows").exists()) == (False, True)
    assert not folder.exists()
