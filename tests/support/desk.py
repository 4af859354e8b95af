"""A workspace with shorthands for what tests do to it."""

import os
import time
from pathlib import Path

import pytest

from feedgate.actions import accepting
from feedgate.actions.contracts import save_contract
from feedgate.actions.ingest import ingest
from feedgate.actions.reprocess import Target, reprocess
from feedgate.actions.workspace import open_workspace
from feedgate.core.actor import Actor, Role
from feedgate.core.database import connect_offline
from feedgate.settings import S3Settings, Settings
from feedgate.store.folder import FolderStore
from tests.support.servers import new_bucket

STEWARD = Actor("steward", Role.STEWARD)
VIEWER = Actor("viewer", Role.VIEWER)
FEED = "crm.orders"


class Desk:
    def __init__(self, settings):
        self.workspace = open_workspace(settings)
        self.store = self.workspace.store

    def again(self):
        """The same store, as a new process would open it."""
        return Desk(self.workspace.settings)

    def put(self, key, content):
        self.store.write(key, content.encode() if isinstance(content, str) else content)
        if isinstance(self.store, FolderStore):  # Old enough to be taken at once.
            os.utime(Path(self.store.url(key)), (time.time() - 5,) * 2)

    def land(self, path, content):
        self.put(f"incoming/{path}", content)

    def ingest(self, **options):
        report = ingest(self.workspace, STEWARD, **options)
        report.raise_for_faults()
        return report

    def deliver(self, path, content):
        """Lands one file, judges it, and gives its record."""
        self.land(path, content)
        [result] = self.ingest().results
        return self.state(result.feed).deliveries[result.id]

    def daily(self, day, content):
        return self.deliver(f"crm_orders_202601{day:02}.csv", content)

    def state(self, feed=FEED):
        return self.workspace.ledger.state(feed)

    def now(self, delivery, feed=FEED):
        return self.state(feed).deliveries[delivery.id]

    def reprocess(self, targets):
        report = reprocess(self.workspace, STEWARD, targets)
        report.raise_for_faults()
        return report

    def retry(self, delivery, feed=FEED):
        self.reprocess([Target.of(feed, self.now(delivery, feed))])
        return self.now(delivery, feed)

    def accept(self, delivery, feed=FEED, **choices):
        proposal = accepting.propose(self.workspace, STEWARD, feed, delivery.id, **choices)
        return self.reprocess(accepting.accept(self.workspace, STEWARD, proposal).to_reprocess)

    def edit(self, feed=FEED, **changes):
        return save_contract(self.workspace, STEWARD, self.state(feed).contract.but(**changes), "test")

    def edit_column(self, key, **changes):
        columns = self.state().contract.columns
        return self.edit(columns=tuple(c.but(**changes) if c.key == key else c for c in columns))

    def policy(self, **changes):
        return self.edit(policy=self.state().contract.policy.but(**changes))

    def keys(self, prefix):
        return sorted(info.key for info in self.store.list(prefix))

    def bytes_at(self, key):
        return self.store.read(key).data

    def clean(self, select="*", feed=FEED):
        """The feed's clean files, read as one table."""
        paths = []
        for key in (key for key in self.keys(f"clean/{feed}/") if key.endswith(".parquet")):
            paths.append(Path(key.rpartition("/")[2]).resolve())
            paths[-1].write_bytes(self.bytes_at(key))
        sql = f"SELECT {select} FROM read_parquet(?, union_by_name = true) ORDER BY ALL"
        return connect_offline().execute(sql, [list(map(str, paths))]).fetchall() if paths else []


def s3_settings(endpoint, prefix="gate"):
    return Settings(store=f"s3://{new_bucket(endpoint)}/{prefix}", s3=S3Settings(endpoint_url=endpoint))


@pytest.fixture
def desk(tmp_path):
    return Desk(Settings(store=str(tmp_path / "store")))


@pytest.fixture(params=["folder", "seaweedfs"])
def any_desk(request):
    if request.param == "folder":
        return request.getfixturevalue("desk")
    return Desk(s3_settings(request.getfixturevalue("seaweedfs")))
