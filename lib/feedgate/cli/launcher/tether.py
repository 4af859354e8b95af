"""Runs a command until standard input closes, then ends it with everything that it started.

The launcher holds the other end of that pipe. The system closes it however the launcher ends, even by
`kill -9`, so no process outlives it. Start this as the leader of a new session.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import psutil

GRACE_SECONDS = 5


def kill_session(leader: int) -> None:
    """By session, because Airflow gives each task a process group of its own."""
    while members := [pid for pid in psutil.pids() if pid != os.getpid() and _lives_in(leader, pid)]:
        for pid in members:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def _lives_in(session: int, pid: int) -> bool:
    try:
        return pid > 0 and os.getsid(pid) == session and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def main(command: Sequence[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def end_child() -> None:
        os.read(sys.stdin.fileno(), 1)
        child.terminate()
        threading.Event().wait(GRACE_SECONDS)
        child.kill()

    # Airflow signals its whole process group as it stops; this process has to outlast that.
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    threading.Thread(target=end_child, daemon=True).start()
    status = child.wait()
    kill_session(os.getpid())
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
