"""What the launcher needs of this machine: its ports, its home folder and the installed files."""

import errno
import fcntl
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from feedgate.core.errors import FeedgateError
from feedgate.settings import Settings

LOOPBACK = "127.0.0.1"
PYTHON = (sys.executable, "-P")  # -P: a folder named `airflow` where the user stands must not be imported.


def local_url(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


def answers(port: int, path: str) -> bool:
    connection = HTTPConnection(LOOPBACK, port, timeout=2)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()


def require_free_port(port: int, option: str) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = "is in use by another program" if error.errno == errno.EADDRINUSE else "is not open to you"
        raise FeedgateError(f"Port {port} {cause}. Choose another with {option}.") from None


@contextmanager
def claim_home(home: Path, url: str) -> Iterator[int]:
    """Yields the lock's descriptor. The lock lasts until all who hold that have gone, however they end."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        (home / "logs").mkdir(mode=0o700, exist_ok=True)
        lock = (home / "up.lock").open("a+", encoding="utf-8")
    except OSError as error:
        raise FeedgateError(
            f"Could not write to {home}: {error.strerror}. Name another folder in FEEDGATE_HOME."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise FeedgateError(
                f"Feedgate is already running from {home}, at {lock.read()}. "
                "Use that one, stop it first, or name another folder in FEEDGATE_HOME."
            ) from None
        lock.truncate(0)
        lock.write(url)
        lock.flush()
        yield lock.fileno()


def is_claimed(home: Path) -> bool:
    try:
        with (home / "up.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def child_environment(settings: Settings) -> dict[str, str]:
    """Children share this process's folder and variables; these add what its options changed."""
    store = settings.store_location
    no_proxy = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK)))
    return {
        **os.environ,
        "FEEDGATE_HOME": str(home_of(settings)),
        "FEEDGATE_STORE": store if "://" in store else str(Path(store).expanduser().absolute()),
        "FEEDGATE_AIRFLOW__ENABLED": str(settings.airflow.enabled),
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
        "PYTHONUNBUFFERED": "1",
    }


def home_of(settings: Settings) -> Path:
    return settings.home.expanduser().absolute()
