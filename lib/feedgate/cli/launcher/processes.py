"""The launcher's child processes."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from feedgate.cli.launcher import tether
from feedgate.cli.launcher.machine import PYTHON
from feedgate.core.errors import FeedgateError

LOG_BYTES = 20 * 1024**2
_RESTARTS = 3
_RESTART_WINDOW_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(repr=False)
    runs_once: bool = False
    may_fail: bool = False
    stops_last: bool = False


@dataclass(slots=True)
class _Child:
    program: Program
    process: subprocess.Popen[bytes]
    deaths: list[float] = field(default_factory=list)


class Processes:
    def __init__(self, logs: Path, home_lock: int, say: Callable[[str], None]) -> None:
        self._logs, self._home_lock, self._say = logs, home_lock, say
        self._children: dict[str, _Child] = {}

    def start(self, program: Program) -> None:
        _rotate(self._log_of(program), above=0)
        self._children[program.name] = _Child(program, self._spawn(program))

    def is_running(self, program: Program) -> bool:
        """As of the last `tend`."""
        return program.name in self._children

    def tend(self) -> None:
        """Starts again what has died, and raises when that does not help."""
        for child in list(self._children.values()):
            if child.process.poll() is None:
                _rotate(self._log_of(child.program), above=LOG_BYTES)
                continue
            program, now = child.program, time.monotonic()
            _finish(child.process)
            if program.runs_once and (child.process.returncode == 0 or program.may_fail):
                if child.process.returncode:
                    self._say(f"{program.name} failed. See {self._log_of(program)}.")
                del self._children[program.name]
                continue
            child.deaths = [*(at for at in child.deaths if now - at < _RESTART_WINDOW_SECONDS), now]
            if program.runs_once or len(child.deaths) > _RESTARTS:
                raise FeedgateError(
                    f"Feedgate stopped, because {program.name} could not run. "
                    f"The cause is at the end of {self._log_of(program)}."
                )
            self._say(f"{program.name} stopped, and is starting again. See {self._log_of(program)}.")
            child.process = self._spawn(program)

    def stop(self) -> None:
        for last in (False, True):
            wave = [child.process for child in self._children.values() if child.program.stops_last == last]
            for process in wave:
                _cut_tether(process)
            for process in wave:
                _finish(process)

    def _log_of(self, program: Program) -> Path:
        return self._logs / f"{program.name}.log"

    def _spawn(self, program: Program) -> subprocess.Popen[bytes]:
        with self._log_of(program).open("ab") as log:
            return subprocess.Popen(
                [*PYTHON, "-m", tether.__name__, *program.command],
                env=program.environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                pass_fds=[self._home_lock],  # No second start until the last of this one has gone.
            )


def _rotate(log: Path, above: int) -> None:
    """Copies and empties, because a running child keeps its log open."""
    with suppress(OSError):
        if log.stat().st_size > above:
            shutil.copyfile(log, log.with_suffix(".previous.log"))
            os.truncate(log, 0)


def _cut_tether(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()


def _finish(process: subprocess.Popen[bytes]) -> None:
    _cut_tether(process)
    if process.wait() < 0:  # The tether itself was killed, and so has not cleared up.
        tether.kill_session(process.pid)
