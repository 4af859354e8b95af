"""A real PostgreSQL on a free loopback port."""

import os
import pwd
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import MissingProgramError, find_postgres
from tests.support.servers import free_ports
from tests.support.waiting import wait_for


class Database:
    def __init__(self, url, server_pid=None):
        self.url, self.server_pid = url, server_pid

    def connect(self, **options):
        import psycopg

        return psycopg.connect(self.url, **{"autocommit": True, "options": "-c DateStyle=ISO", **options})

    def run(self, sql):
        with self.connect() as connection:
            cursor = connection.execute(sql.encode())
            return cursor.fetchall() if cursor.description else None

    def as_role(self, role):
        return Database(self.url.replace("//postgres@", f"//{role}@"))

    @contextmanager
    def passing_database(self):
        """Its many files are much quicker to remove before they have reached the disk."""
        yield (database := self.new_database())
        self.run(f"DROP DATABASE {database.url.rpartition('/')[2]} WITH (FORCE)")

    def new_database(self, options=""):
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.run(f"CREATE DATABASE {name} {options}")
        return Database(f"{self.url.rpartition('/')[0]}/{name}")


@contextmanager
def postgres_server(*settings):
    """Yields its first database. `settings` are the server's, as `name=value`."""
    import psycopg

    program, [port] = Path(find_postgres()).resolve(), free_ports(1)
    with tempfile.TemporaryDirectory(prefix="postgres-") as name:
        folder, user = Path(name), {}
        if os.geteuid() == 0:  # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        log, data = folder / "server.log", folder / "data"
        initdb = [program.with_name("initdb"), "--auth=trust", "--username=postgres", "--no-sync"]
        command = [*initdb, "--encoding=UTF8", "--locale=C", data]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True, **user)
        options = ("listen_addresses=127.0.0.1", f"port={port}", "unix_socket_directories=", *settings)
        with log.open("wb") as output:
            command = [program, "-D", data, *(f"--{option}" for option in options)]
            server = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT, **user)
        database = Database(f"postgresql://postgres@127.0.0.1:{port}/postgres", server.pid)

        def ready():
            if server.poll() is not None:
                raise RuntimeError(f"PostgreSQL stopped:\n{log.read_text(errors='replace')[-2000:]}")
            try:
                return database.run("SELECT 1")
            except psycopg.OperationalError:
                return False

        try:
            wait_for(ready, "PostgreSQL to start")
            yield database
        finally:
            server.send_signal(signal.SIGQUIT)  # At once, and with its children.
            server.wait()


@pytest.fixture(scope="session")
def postgres():
    try:
        find_postgres()
    except MissingProgramError as error:
        pytest.skip(str(error))
    # An autovacuum worker that happened by would decide how a table is published.
    settings = ("fsync=off", "autovacuum=off", "timezone=Asia/Kathmandu", "datestyle=German")
    with postgres_server(*settings) as server:
        yield server
