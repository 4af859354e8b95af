"""Runs stewards' SQL in processes of its own, which are ended when they take too long or too much memory.

DuckDB's own limit does not count all that a query can allocate, and some of its work cannot be interrupted.
"""

import json
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from feedgate.contracts.rules.conditions import CannotRun
from feedgate.core.errors import FeedgateError
from feedgate.reading.arrays import Integers

_PROGRAM = Path(__file__).with_name("sandboxed.py")
_LOOK_EVERY = 0.01
_OVERHEAD_BYTES = 200 * 1000**2  # Python and DuckDB themselves.

Process = subprocess.Popen[bytes]


@dataclass(frozen=True, slots=True)
class SqlLimits:
    seconds: float = 30
    megabytes: int = 1_000


class Sandbox:
    """Starts a process only when asked to run a query, and keeps it for the next."""

    def __init__(self, limits: SqlLimits) -> None:
        self._limits = limits
        self._idle: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._idle:
            _end(self._idle.pop())

    def run(
        self, sql: str, views: Mapping[str, str], paths: Sequence[Path], timezone: str
    ) -> tuple[int, Integers | None]:
        """How many rows the query gives and, if it has the column `_row`, the distinct values of that."""
        request = {
            "sql": sql,
            "views": views,
            "paths": [str(path.absolute()) for path in paths],
            "timezone": timezone,
            "seconds": self._limits.seconds,
            "megabytes": self._limits.megabytes,
        }
        try:
            process = self._idle.pop()
        except IndexError:
            process = _start()
        try:
            reply = self._ask(process, request)
        except BaseException:
            _end(process)
            raise
        self._idle.append(process)
        if "refusal" in reply:
            raise CannotRun("Its query is not valid for these columns.", reply["refusal"])
        if "error" in reply:
            raise CannotRun(reply["error"] or self._too_large)
        return reply["count"], None if reply["rows"] is None else np.array(reply["rows"], np.int64)

    @property
    def _too_large(self) -> str:
        return f"The query needs more memory than the limit of {self._limits.megabytes:,} MB."

    def _ask(self, process: Process, request: Mapping[str, object]) -> dict[str, Any]:
        import psutil

        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        watched, deadline = psutil.Process(process.pid), time.monotonic() + self._limits.seconds
        with selectors.DefaultSelector() as replies:
            replies.register(process.stdout, selectors.EVENT_READ)
            while not replies.select(_LOOK_EVERY):
                if time.monotonic() > deadline:
                    raise CannotRun(
                        f"The query takes longer than the limit of {self._limits.seconds:g} seconds."
                    )
                with suppress(psutil.NoSuchProcess):
                    if watched.memory_info().rss > self._limits.megabytes * 1000**2 + _OVERHEAD_BYTES:
                        raise CannotRun(self._too_large)
        if not (line := process.stdout.readline()).endswith(b"\n"):
            raise CannotRun("The process that ran the query was ended, perhaps for want of memory.")
        reply: dict[str, Any] = json.loads(line)
        return reply


def _start() -> Process:
    """It gets none of our environment, and so no credentials."""
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    process = subprocess.Popen(
        [sys.executable, "-P", str(_PROGRAM)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )
    assert process.stdout is not None
    if not process.stdout.readline():  # It says when it is ready, so that its start is no query's time.
        _end(process)
        raise FeedgateError("The process for custom SQL did not start. Check this machine's memory.")
    return process


def _end(process: Process) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()
