"""Temporary files. They hold partners' data, so none may outlast a process that is killed.

A process keeps all of its own in one folder, which it holds locked. The kernel drops that lock however the
process ends, so a folder that anyone can lock is one that nobody needs.
"""

import fcntl
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock

_PREFIX = "feedgate-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with _home.in_use() as home, tempfile.TemporaryDirectory(dir=home) as folder:
        yield Path(folder)


@contextmanager
def scratch_file(data: bytes | None = None) -> Iterator[Path]:
    """Without `data`, only a free name."""
    with _home.in_use() as home:
        path = home / uuid.uuid4().hex
        try:
            if data is not None:
                path.write_bytes(data)
            yield path
        finally:
            path.unlink(missing_ok=True)


def clear_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder, fcntl.LOCK_NB):
            if folder.lstat().st_uid == os.getuid():
                shutil.rmtree(folder)


class _Home:
    """It exists only while it is in use: Airflow's tasks end without running exit handlers."""

    def __init__(self) -> None:
        self._guard, self._held = Lock(), ExitStack()
        self._users, self._path = 0, Path()
        self._has_cleared = False

    @contextmanager
    def in_use(self) -> Iterator[Path]:
        with self._guard:
            if not self._users:
                self._make()
            self._users += 1
        try:
            yield self._path
        finally:
            with self._guard:
                self._users -= 1
                if not self._users:
                    shutil.rmtree(self._path, ignore_errors=True)
                    self._held.close()

    def _make(self) -> None:
        if not self._has_cleared:  # A process that lives long does so again at each tick.
            self._has_cleared = True
            clear_abandoned_scratch()
        while True:
            self._path = Path(tempfile.mkdtemp(prefix=_PREFIX))
            with suppress(FileNotFoundError):  # Until it is locked, others can take it for abandoned.
                self._held.enter_context(_locked(self._path))
                self._path.stat()
                return


@contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def _start_afresh() -> None:
    global _home
    _home = _Home()


_home = _Home()
os.register_at_fork(after_in_child=_start_afresh)
