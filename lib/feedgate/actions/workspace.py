"""Opens a deployment."""

from functools import partial
from typing import TYPE_CHECKING

from feedgate.actions.messages import messages_owed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.log import Ledger
from feedgate.settings import Settings
from feedgate.store.opening import open_store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

__all__ = ["Workspace", "open_workspace"]


def open_workspace(settings: Settings, *, s3_client: "S3Client | None" = None) -> Workspace:
    """Writes nothing to a bucket, so credentials that only read are enough to browse."""
    store = open_store(settings.store_location, settings.s3, s3_client)
    store.check_reachable()
    return Workspace(settings, store, Ledger(store, partial(messages_owed, settings)))
