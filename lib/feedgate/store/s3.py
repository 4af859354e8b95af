"""A store in an S3 bucket."""

import math
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from feedgate.core.scratch import scratch_file
from feedgate.settings import S3Settings
from feedgate.store import layout
from feedgate.store.protocol import Blob, ObjectInfo, SourceChangedError, StoreError, StoreUnavailableError
from feedgate.store.s3_errors import code_of, explain, is_absent, is_condition_failure

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef, CopySourceTypeDef

LARGEST_SINGLE_COPY = 5 * 1000**3
COPY_PART_BYTES = 512 * 1024**2
_MOST_PARTS = 10_000
_SINGLE_REQUEST_BYTES = 16 * 1024**2
_LONGEST_KEY = 1024
_ARCHIVE_CLASSES = ("GLACIER", "DEEP_ARCHIVE")
_KEPT_HEADERS = (
    "CacheControl",
    "ContentDisposition",
    "ContentEncoding",
    "ContentLanguage",
    "ContentType",
    "Metadata",
)


def new_client(
    settings: S3Settings, *, session: boto3.Session | None = None, verify: bool | str | None = None
) -> "S3Client":
    config = Config(
        connect_timeout=5,
        retries={"mode": "standard", "total_max_attempts": 3},
        max_pool_connections=200,  # Eight feeds, each with its threads. They are opened as needed.
        # Some compatible servers cannot take the checksums that botocore adds by default.
        request_checksum_calculation="when_required" if settings.endpoint_url else None,
        response_checksum_validation="when_required" if settings.endpoint_url else None,
    )
    try:
        return (session or boto3.Session()).client(
            "s3",
            endpoint_url=settings.endpoint_url,
            region_name=settings.region,
            config=config,
            verify=verify,
        )
    except (BotoCoreError, ValueError) as error:
        raise StoreError(f"Could not set up S3: {error}. Check the s3 settings and AWS_PROFILE.") from error


class S3Store:
    settle_seconds = 0.0

    def __init__(self, client: "S3Client", bucket: str, prefix: str = "", accept_delete_race: bool = False):
        self._client, self._bucket = client, bucket
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        self._accept_delete_race = accept_delete_race
        self.bills_requests = ".amazonaws.com" in client.meta.endpoint_url
        self._probed = self._refuses_taken_copies = False

    def url(self, key: str = "") -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def accepts(self, key: str) -> bool:
        return len((self._prefix + key).encode()) <= _LONGEST_KEY

    def check_reachable(self) -> None:
        with self._explained("incoming/"):  # Unlike HeadBucket, a listing says why it was refused.
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=self._prefix + "incoming/", MaxKeys=1)

    def check_safe_moves(self) -> None:
        if self._probed:
            return
        key, other = (layout.PROBES + uuid.uuid4().hex for _ in range(2))
        self.write(key, b"probe")
        try:
            self.write(other, b"")
            try:
                self._copy_whole(other, key)
            except ClientError as error:
                self._refuses_taken_copies = code_of(error) == "PreconditionFailed"
            except BotoCoreError:
                pass  # The next request will say what is wrong.
            if self.swap(key, b"probe", None):
                raise StoreError(
                    f"The server of {self.url()} ignores conditional writes, so workers could overwrite "
                    "each other's records. No file was moved. Use a server that honours If-None-Match."
                )
            self._delete_if(key, '"0"')
            if not (self.stat(key) or self._accept_delete_race or self._keeps_versions()):
                raise StoreError(
                    f"The server of {self.url()} ignores conditional deletes, so a file uploaded again during "
                    "a move could be lost. No file was moved. Turn on versioning for the bucket, or set "
                    "s3.accept_delete_race = true."
                )
        finally:
            self.delete(key)
            self.delete(other)
        self._probed = True

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        for page in self._pages(prefix):
            for item in page.get("Contents", ()):
                yield _info(item["Key"].removeprefix(self._prefix), item["Size"], item)

    def folders(self, prefix: str) -> Iterator[str]:
        for page in self._pages(prefix, Delimiter="/"):
            for item in page.get("CommonPrefixes", ()):
                yield item["Prefix"].removeprefix(self._prefix + prefix).rstrip("/")

    def stat(self, key: str) -> ObjectInfo | None:
        with self._explained(key), _unless_absent():
            head = self._client.head_object(**self._at(key))
            return _info(key, head["ContentLength"], head)
        return None

    def read(self, key: str, limit: int | None = None) -> Blob | None:
        part: dict[str, Any] = {} if limit is None else {"Range": f"bytes=0-{limit - 1}"}
        with self._explained(key), _unless_absent():
            try:
                reply = self._client.get_object(**self._at(key), **part)
            except ClientError as error:
                if code_of(error) != "InvalidRange":  # An empty object has no range.
                    raise
                return self.read(key)
            return Blob(reply["Body"].read(), reply["ETag"])
        return None

    @contextmanager
    def fetch(self, key: str) -> Iterator[Path]:
        with scratch_file() as path:
            with self._explained(key), _unless_absent():
                reply = self._client.get_object(**self._at(key))
                if reply["ContentLength"] <= _SINGLE_REQUEST_BYTES:
                    path.write_bytes(reply["Body"].read())
                else:
                    reply["Body"].close()
                    self._client.download_file(**self._at(key), Filename=str(path))
            if not path.exists():
                raise SourceChangedError(key)
            yield path

    def write(self, key: str, data: bytes | Path) -> None:
        with self._explained(key):
            if isinstance(data, Path) and data.stat().st_size > _SINGLE_REQUEST_BYTES:
                self._client.upload_file(Filename=str(data), **self._at(key))
            else:
                body = data.read_bytes() if isinstance(data, Path) else data
                self._client.put_object(**self._at(key), Body=body)

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        condition: dict[str, Any] = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        with self._explained(key), _unless_condition_fails():
            self._client.put_object(**self._at(key), Body=data, **condition)
            return True
        return False

    def copy(self, source: ObjectInfo, destination: str) -> ObjectInfo | None:
        is_single, made = source.size <= LARGEST_SINGLE_COPY, None
        # Some servers ignore If-None-Match on a copy. A work copy's name is new, so it needs no look.
        is_guarded = destination.startswith(layout.WORK) or (is_single and self._refuses_taken_copies)
        if not is_guarded and self.stat(destination):
            return None
        with self._explained(source.key), _unless_condition_fails():
            try:
                if not is_single:
                    self._copy_in_parts(source, destination)
                elif _proves_same_bytes(reply := self._copy_whole(source.key, destination), source):
                    made = _info(destination, source.size, reply)
            except ClientError as error:
                # SeaweedFS answers InvalidArgument, not NoSuchKey, for a source that is gone.
                if code_of(error) == "InvalidArgument" and not self._is_unchanged(source):
                    raise SourceChangedError(source.key) from error
                raise
            # A look afterwards stands in for CopySourceIfMatch, which some servers ignore, and which
            # SeaweedFS fails for unchanged objects that were written in parts.
            if not source.key.startswith(layout.WORK) and not self._is_unchanged(source):
                self.delete(destination)
                raise SourceChangedError(source.key)
            if (made := made or self.stat(destination)) and made.size == source.size:
                return made
            raise StoreUnavailableError(f"The copy of {source.key} is not whole, so the original was kept.")
        if self.stat(destination):
            return None
        raise SourceChangedError(source.key)

    def finish_move(self, source: ObjectInfo, destination: str) -> None:
        # The same bytes sent again have the same ETag, but are a new delivery: only their time tells.
        is_refused = self._is_unchanged(source) and not self._delete_if(source.key, _etag(source))
        if is_refused and self._is_unchanged(source):  # Left there, it would be taken as a new delivery.
            raise StoreUnavailableError(
                f"S3 would not remove {source.key} after its copy; it will be tried again."
            )

    def _is_unchanged(self, info: ObjectInfo) -> bool:
        return (current := self.stat(info.key)) is not None and current.version == info.version

    def delete(self, key: str) -> None:
        with self._explained(key), _unless_absent():
            self._client.delete_object(**self._at(key))

    def _copy_whole(self, key: str, destination: str) -> Mapping[str, Any]:
        reply = self._client.copy_object(
            **self._at(destination), CopySource=self._copy_source(key), IfNoneMatch="*"
        )
        return reply.get("CopyObjectResult", {})

    def _copy_in_parts(self, source: ObjectInfo, destination: str) -> None:
        head: Mapping[str, Any] = self._client.head_object(**self._at(source.key))
        kept = {name: head[name] for name in _KEPT_HEADERS if name in head}
        upload = self._at(destination)
        upload["UploadId"] = self._client.create_multipart_upload(**upload, **kept)["UploadId"]
        step = max(COPY_PART_BYTES, math.ceil(source.size / _MOST_PARTS))

        def copy_part(start: int) -> "CompletedPartTypeDef":
            number = start // step + 1
            reply = self._client.upload_part_copy(
                **upload,
                PartNumber=number,
                CopySource=self._copy_source(source.key),
                CopySourceRange=f"bytes={start}-{min(start + step, source.size) - 1}",
            )
            return {"PartNumber": number, "ETag": reply["CopyPartResult"]["ETag"]}

        try:
            with ThreadPoolExecutor(8) as pool:
                parts = [*pool.map(copy_part, range(0, source.size, step))]
            self._client.complete_multipart_upload(
                **upload, MultipartUpload={"Parts": parts}, IfNoneMatch="*"
            )
        except BaseException:
            with suppress(BotoCoreError, ClientError):
                self._client.abort_multipart_upload(**upload)
            raise

    def _delete_if(self, key: str, etag: str) -> bool:
        with self._explained(key), _unless_condition_fails():
            self._client.delete_object(**self._at(key), IfMatch=etag)
            return True
        return False

    def _keeps_versions(self) -> bool:
        with suppress(ClientError):
            return self._client.get_bucket_versioning(Bucket=self._bucket).get("Status") == "Enabled"
        return False

    def _pages(self, prefix: str, **options: Any) -> Iterator[Mapping[str, Any]]:
        with self._explained(prefix):
            paginator = self._client.get_paginator("list_objects_v2")
            yield from paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix, **options)

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _copy_source(self, key: str) -> "CopySourceTypeDef":
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, Boto3Error, ClientError) as error:
            raise explain(error, self._bucket, key, self._client.meta.endpoint_url) from error


def _info(key: str, size: int, described: Mapping[str, Any]) -> ObjectInfo:
    # A listing can give milliseconds and a HEAD cannot; both must give the same version.
    modified: datetime = described["LastModified"].astimezone(UTC)
    etag = described["ETag"].strip('"')
    restored = 'ongoing-request="false"' in described.get("Restore", "")
    archived = "ArchiveStatus" in described or described.get("StorageClass") in _ARCHIVE_CLASSES
    return ObjectInfo(key, size, modified, f"{int(modified.timestamp())}:{etag}", archived and not restored)


def _etag(info: ObjectInfo) -> str:
    return f'"{info.version.partition(":")[2]}"'


def _proves_same_bytes(copied: Mapping[str, Any], source: ObjectInfo) -> bool:
    """The same ETag does. Another proves nothing: encryption and uploads in parts change it."""
    return "LastModified" in copied and copied.get("ETag", "").strip('"') == _etag(source).strip('"')


@contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if not is_absent(error):
            raise


@contextmanager
def _unless_condition_fails() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if not (is_condition_failure(error) or is_absent(error)):
            raise
