import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import hypothesis
import pytest

from tests.support.browser import chromium, new_page
from tests.support.environment import make_environment_safe
from tests.support.product import LOAD_VARIABLES, foreign_airflow, running_product
from tests.support.programs import MissingProgramError, find_oidc_provider
from tests.support.servers import minio_server, moto_server, seaweedfs_server

pytest_plugins = [
    "tests.support.desk",
    "tests.support.postgres",
    "tests.support.loads",
    "tests.support.dashboard",
    "tests.support.runs",
]


def pytest_configure():
    make_environment_safe()
    hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """When tests run side by side, each costly fixture is set up by one process only."""
    for item in items:
        uses_product = not {"product", "real_airflow"}.isdisjoint(item.fixturenames)
        module = "-".join(item.path.with_suffix("").parts[-2:])
        item.add_marker(pytest.mark.xdist_group("product" if uses_product else module))
    items.sort(key=lambda item: item.get_closest_marker("ends_product") is not None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI", "").lower() in ("true", "1"):
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure. {reason}"
    return report


@contextmanager
def _skip_without_program():
    try:
        yield
    except MissingProgramError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    """Keeps the checkout's `feedgate.toml` and `.feedgate/` out of every test."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def seaweedfs():
    with _skip_without_program(), seaweedfs_server() as endpoint:
        yield endpoint


@pytest.fixture
def minio():
    with _skip_without_program(), minio_server() as endpoint:
        yield endpoint


@pytest.fixture
def oidc_program():
    with _skip_without_program():
        return find_oidc_provider()


@pytest.fixture(scope="session")
def moto_s3():
    with moto_server() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """One `feedgate up`, with real Airflow and a folder store, for all tests: give each its own feed."""
    folder = tmp_path_factory.mktemp("product") / "my feeds"
    (folder / ".feedgate" / "dags").mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "support" / "team_dags.py", folder / ".feedgate" / "dags")
    with running_product(folder, variables=LOAD_VARIABLES | foreign_airflow(folder)) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its event loop stops any other test's `asyncio.run`."""
    with _skip_without_program(), chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with new_page(browser) as opened:
        yield opened
