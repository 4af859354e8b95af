"""Finds the programs that tests drive. `python -m tests.support.programs` installs the missing ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SEAWEEDFS_PREFIX = ROOT / ".tools" / "seaweedfs"
ACTIONLINT_PREFIX = ROOT / ".tools" / "actionlint"
MINIO_PREFIX = ROOT / ".tools" / "minio"
CLUSTER_PREFIX = ROOT / ".tools" / "cluster"
OIDC_PREFIX = ROOT / ".tools" / "oidc"
# For root the server runs as `nobody`, who may not be let into the checkout, and it cannot be moved once installed.
POSTGRES_PREFIX = Path("/opt/feedgate-postgresql") if os.geteuid() == 0 else ROOT / ".tools" / "postgresql"
_MAC_BROWSERS = (
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


class MissingProgramError(Exception):
    pass


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", *_MAC_BROWSERS)
    return _find("Chromium", "CHROMIUM", names, "Install it with the system's package manager")


def find_seaweedfs():
    names = (SEAWEEDFS_PREFIX / "bin" / "weed", "weed")
    return _find("SeaweedFS", "WEED", names, "Install micromamba or conda and run `make tools`")


def find_workflow_linters():
    """actionlint, and the shellcheck without which it passes over a workflow's scripts."""
    remedy = "Install micromamba or conda and run `make tools`"
    return [
        _find(name, name.upper(), (ACTIONLINT_PREFIX / "bin" / name, name), remedy)
        for name in ("actionlint", "shellcheck")
    ]


def find_minio():
    names = (MINIO_PREFIX / "bin" / "minio", "minio")
    return _find("MinIO", "MINIO", names, "Install micromamba or conda and run `make tools`")


def find_oidc_provider():
    """Node.js, and the provider's library."""
    library = OIDC_PREFIX / "node_modules" / "oidc-provider" / "lib" / "index.js"
    if not library.exists():
        raise MissingProgramError(
            "The OpenID Connect provider is not installed. Install npm and run `make tools`."
        )
    return _find("Node.js", "NODE", ("node",), "Install it with the system's package manager"), library


def find_postgres():
    """The server's program. Debian keeps it off the path, in a folder for each version."""
    debian = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/postgres"), key=lambda path: -float(path.parts[-3])
    )
    names = (POSTGRES_PREFIX / "bin" / "postgres", *debian, "postgres")
    return _find("PostgreSQL", "POSTGRES", names, "Install micromamba or conda and run `make tools`")


def find_redis():
    names = (CLUSTER_PREFIX / "bin" / "redis-server", "redis-server")
    return _find("Redis", "REDIS_SERVER", names, "Install micromamba or conda")


def find_compose():
    names = (CLUSTER_PREFIX / "bin" / "docker-compose", "docker-compose")
    return _find("Docker Compose", "DOCKER_COMPOSE", names, "Install micromamba or conda")


def install_cluster_programs():
    """Only `make bench-celery` needs these."""
    for find in (find_redis, find_compose):
        _ensure(find, lambda: _install_from_conda_forge(CLUSTER_PREFIX, "redis-server", "docker-compose>=2"))


def _find(program, variable, names, remedy):
    named = os.environ.get(variable)
    for name in [named] if named else names:
        if found := shutil.which(name):
            return found
    if named:
        raise MissingProgramError(f"{variable} names {named}, which is not a program.")
    raise MissingProgramError(f"{program} is not installed. {remedy}, or name its program in {variable}.")


def _install_chromium():
    if not shutil.which("apt-get"):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]
    if as_root and not shutil.which("sudo"):
        return
    apt = [*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet=2"]
    subprocess.run([*apt, "update"], check=False)
    subprocess.run([*apt, "install", "--no-install-recommends", "chromium"], check=False)


def _install_seaweedfs():
    _install_from_conda_forge(SEAWEEDFS_PREFIX, "seaweedfs>=4.18")


def _install_postgres():
    _install_from_conda_forge(POSTGRES_PREFIX, "postgresql>=14")


def _install_workflow_linters():
    _install_from_conda_forge(ACTIONLINT_PREFIX, "actionlint", "shellcheck")


def _install_minio():
    _install_from_conda_forge(MINIO_PREFIX, "minio-server")


def _install_oidc_provider():
    if npm := shutil.which("npm"):
        quietly = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run([npm, "install", *quietly, "--prefix", OIDC_PREFIX, "oidc-provider@8"], check=False)


def _install_from_conda_forge(prefix, *packages):
    if conda := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        where = ["--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        subprocess.run([conda, "create", "--quiet", "--yes", *where, *packages], check=False)


def _ensure(find, install):
    try:
        find()
    except MissingProgramError:
        install()
        find()


def main():
    for find, install in (
        (find_chromium, _install_chromium),
        (find_seaweedfs, _install_seaweedfs),
        (find_postgres, _install_postgres),
        (find_minio, _install_minio),
        (find_oidc_provider, _install_oidc_provider),
        (find_workflow_linters, _install_workflow_linters),
    ):
        try:
            _ensure(find, install)
        except MissingProgramError as error:
            print(f"{error} Until then, the tests that need it cannot run.", file=sys.stderr)


if __name__ == "__main__":
    main()
