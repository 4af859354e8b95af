"""A store in a local folder."""

import errno
import fcntl
import hashlib
import os
import shutil
import signal
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

from feedgate.store import layout
from feedgate.store.protocol import (
    Blob,
    ObjectInfo,
    SourceChangedError,
    Store,
    StoreError,
    StoreUnavailableError,
)

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_LONGEST_NAME = 255


class FolderStore(Store):
    settle_seconds = 2.0
    bills_requests = False

    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().resolve()

    def url(self, key: str = "") -> str:
        return f"{self._root}/{key}"

    def accepts(self, key: str) -> bool:
        return len(key.rpartition("/")[2].encode()) <= _LONGEST_NAME

    def check_reachable(self) -> None:
        with self._explained():
            for place in layout.PLACES:
                (self._root / place).mkdir(parents=True, exist_ok=True)

    def check_safe_moves(self) -> None:
        """A file system's links and renames are atomic: there is nothing to probe."""

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        with self._explained():
            for entry in self._entries(prefix):
                try:
                    if entry.is_dir(follow_symlinks=False):
                        yield from self.list(f"{prefix}{entry.name}/")
                    else:
                        yield _info(prefix + entry.name, entry.stat(follow_symlinks=False))
                except _ABSENT:  # Moved since the folder was read.
                    continue

    def folders(self, prefix: str) -> Iterator[str]:
        return (entry.name for entry in self._entries(prefix) if entry.is_dir(follow_symlinks=False))

    def stat(self, key: str) -> ObjectInfo | None:
        with self._explained(), suppress(*_ABSENT):
            return _info(key, self._path(key).lstat())
        return None

    def read(self, key: str, limit: int | None = None) -> Blob | None:
        with self._explained(), suppress(*_ABSENT), self._open(key) as file:
            data = file.read(-1 if limit is None else limit)
            return Blob(data, hashlib.sha256(data).hexdigest())
        return None

    @contextmanager
    def fetch(self, key: str) -> Iterator[Path]:
        if (info := self.stat(key)) is None or info.unreadable:
            raise SourceChangedError(key)
        yield self._path(key)

    def write(self, key: str, data: bytes | Path) -> None:
        with self._explained(), self._staged(key, data) as staged:
            staged.replace(self._path(key))

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        with self._explained(), self._staged(key, data) as staged:
            if tag is None:
                return _link(staged, self._path(key))
            with _locked(staged.parent):
                if (current := self.read(key)) is None or current.tag != tag:
                    return False
                staged.replace(self._path(key))
                return True

    def copy(self, source: ObjectInfo, destination: str) -> ObjectInfo | None:
        target = self._path(destination)
        with self._explained():
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                if source.key.startswith(layout.WORK):  # Never written again, so its bytes can be shared.
                    created = _link(self._path(source.key), target)
                else:
                    self._require_at_rest(source)
                    with self._staged(destination, self._path(source.key)) as staged:
                        self._require_at_rest(source)
                        created = _link(staged, target)
            except FileNotFoundError:
                raise SourceChangedError(source.key) from None
        return self.stat(destination) if created else None

    def finish_move(self, source: ObjectInfo, destination: str) -> None:
        # No call deletes a file only if it is unchanged. So take it out of the partner's reach, then look.
        path = self._path(source.key)
        mark = f".leaving-{hashlib.sha256(f'{source.key} {source.version}'.encode()).hexdigest()[:16]}-"
        with self._explained():
            if self.stat(source.key) == source:
                taken = [path.with_name(mark + uuid.uuid4().hex)]
                with suppress(FileNotFoundError):
                    path.rename(taken[0])
            else:
                taken = [*path.parent.glob(mark + "*")]  # A crash may have come between the two steps.
            for aside in taken:
                with suppress(FileNotFoundError):  # Another worker has dealt with it.
                    if source.version.startswith(_content_version(aside.lstat())):
                        _become(aside, self._path(destination))
                    else:
                        _put_back(aside, path)

    def delete(self, key: str) -> None:
        with self._explained():
            self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        if "\0" in key or key.startswith("/") or ".." in key.split("/") or self._links_outside(key):
            raise StoreError(f"{key!r} leads outside the store, so it is not used.")
        return self._root / key

    def _links_outside(self, key: str) -> bool:
        """Resolving a path costs more than most of what is done with it, so only a link calls for that."""
        _, *folders = accumulate((str(self._root), *key.split("/")[:-1]), "{}/{}".format)
        return any(map(os.path.islink, folders)) and not Path(folders[-1]).resolve().is_relative_to(
            self._root
        )

    def _entries(self, prefix: str) -> Iterator[os.DirEntry[str]]:
        with self._explained(), suppress(*_ABSENT), os.scandir(self._path(prefix)) as entries:
            yield from entries

    def _open(self, key: str) -> BinaryIO:
        return _open_plain_file(self._path(key))

    @contextmanager
    def _staged(self, key: str, data: bytes | Path) -> Iterator[Path]:
        """The whole content on disk beside its final name. A dot file, so that no one takes it for data."""
        staged = self._path(key).with_name(f".{uuid.uuid4().hex}.tmp")
        staged.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("xb") as file:
                if isinstance(data, bytes):
                    file.write(data)
                else:
                    with _open_plain_file(data) as original:
                        shutil.copyfileobj(original, file, 1024 * 1024)
                file.flush()
                os.fsync(file.fileno())
            yield staged
        finally:
            staged.unlink(missing_ok=True)

    def _require_at_rest(self, source: ObjectInfo) -> None:
        if self.stat(source.key) != source:
            raise SourceChangedError(source.key)
        with self._open(source.key) as file:
            if _has_writer(file):
                raise SourceChangedError(source.key)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StoreUnavailableError(
                    f"The disk that holds {self._root} is full. Free some space; no file has been lost."
                ) from error
            raise StoreError(
                f"Could not use {error.filename or self._root}: {error.strerror}. "
                "Check the store's path and its permissions."
            ) from error


def _content_version(status: os.stat_result) -> str:
    """The part of a version that a rename leaves alone."""
    return f"{status.st_size}:{status.st_ino}:{status.st_mtime_ns}:"


def _info(key: str, status: os.stat_result) -> ObjectInfo:
    readable_key = key.encode(errors="surrogateescape").decode(errors="replace")
    unreadable = None
    if not stat.S_ISREG(status.st_mode):
        unreadable = "It is a link or a special file. Put the file itself here."
    elif readable_key != key:
        unreadable = "Its name is not valid UTF-8. Rename it."
    # A time copied from a clock that runs ahead would keep the file waiting.
    modified = datetime.fromtimestamp(min(status.st_mtime, status.st_ctime), UTC)
    version = f"{_content_version(status)}{status.st_ctime_ns}"
    return ObjectInfo(readable_key, status.st_size, modified, version, unreadable=unreadable)


def _open_plain_file(path: Path) -> BinaryIO:
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK))


def _has_writer(file: BinaryIO) -> bool:
    """Linux refuses a read lease while anyone has the file open for writing. Elsewhere this cannot tell."""
    if sys.platform == "linux":
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default, SIGIO, would end this process.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN and not _is_remote(file)
    return False


def _is_remote(file: BinaryIO) -> bool:
    """NFS and SMB refuse leases for reasons of their own, so a refusal there says nothing about writers."""
    device = os.fstat(file.fileno()).st_dev
    wanted = f"{os.major(device)}:{os.minor(device)}"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return any(
        mount.split()[2] == wanted and mount.partition(" - ")[2].startswith(("nfs", "cifs", "smb"))
        for mount in mounts
    )


def _link(source: Path, target: Path) -> bool:
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        return False
    return True


def _become(original: Path, copy: Path) -> None:
    """The original takes its copy's place, so that a writer who still has it open loses no bytes."""
    try:
        original.replace(copy)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        original.unlink()


def _put_back(aside: Path, path: Path) -> None:
    target, number = path, 1
    while not _link(aside, target) and not target.samefile(aside):
        number += 1
        target = path.with_name(layout.with_suffix(path.name, number))
    aside.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
