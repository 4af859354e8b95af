"""Turns a location into a store."""

from pathlib import Path
from typing import TYPE_CHECKING

from feedgate.core.errors import SettingsError
from feedgate.settings import S3Settings
from feedgate.store.folder import FolderStore
from feedgate.store.protocol import Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def open_store(location: str, s3: S3Settings, client: "S3Client | None" = None) -> Store:
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return FolderStore(Path(location))
    if scheme.lower() != "s3":
        raise SettingsError(f"The store must be s3://bucket/prefix or a folder, not a {scheme}:// address.")
    from feedgate.store.s3 import S3Store  # A folder store should not wait for boto3.
    from feedgate.store.s3_client import new_client

    bucket, _, prefix = rest.partition("/")
    return S3Store(client or new_client(s3), bucket, prefix, s3.accept_delete_race)
