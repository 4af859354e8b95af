"""A store in an S3 bucket."""

import hashlib
import math
import os
import uuid
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from feedgate.core.scratch import scratch_file
from feedgate.core.threads import side_by_side
from feedgate.store import layout
from feedgate.store.protocol import (
    Blob,
    ObjectInfo,
    SourceChangedError,
    Store,
    StoreError,
    StoreUnavailableError,
)
from feedgate.store.s3_errors import code_of, explain, is_absent, is_condition_failure

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef, CopySourceTypeDef

LARGEST_SINGLE_COPY = 5 * 1000**3
COPY_PART_BYTES = 512 * 1024**2
_MOST_PARTS = 10_000
_SINGLE_REQUEST_BYTES = 16 * 1024**2
_KEYS_A_REQUEST = 1000
_FEWEST_TO_LIST = 8  # Amazon bills a listing as it does a dozen looks.
_LISTED_FOR_A_LOOK = 20  # They take about as long.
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


class S3Store(Store):
    settle_seconds = 0.0

    def __init__(self, client: "S3Client", bucket: str, prefix: str = "", accept_delete_race: bool = False):
        self._client, self._bucket = client, bucket
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        self._accept_delete_race = accept_delete_race
        self.bills_requests = ".amazonaws.com" in client.meta.endpoint_url
        self._probed = self._refuses_taken_copies = self._deletes_in_bulk = False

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
            self._deletes_in_bulk = self._delete_at_once({other: '"0"'}) == {other: "PreconditionFailed"}
            self._delete_if(key, '"0"')
            if not (self.stat(key) or self._accept_delete_race or self._keeps_versions()):
                raise StoreError(
                    f"The server of {self.url()} ignores conditional deletes, so a file uploaded again during "
                    "a move could be lost. No file was moved. Turn on versioning for the bucket, or set "
                    "s3.accept_delete_race = true."
                )
        finally:
            self.delete_all((key, other))
        self._probed = True

    def list(self, prefix: str) -> Iterator[ObjectInfo]:
        for page in self._pages(prefix):
            yield from self._listed(page)

    def folders(self, prefix: str) -> Iterator[str]:
        for page in self._pages(prefix, Delimiter="/"):
            for item in page.get("CommonPrefixes", ()):
                yield item["Prefix"].removeprefix(self._prefix + prefix).rstrip("/")

    def stat(self, key: str) -> ObjectInfo | None:
        with self._explained(key), _unless_absent():
            head = self._client.head_object(**self._at(key))
            return _info(key, head["ContentLength"], head)
        return None

    def stat_all(self, keys: Collection[str]) -> dict[str, ObjectInfo]:
        """A feed's names start alike, so one short listing mostly answers for all. No order is relied on."""
        found: dict[str, ObjectInfo] = {}
        is_whole, wanted = False, set(keys)
        if len(keys) >= _FEWEST_TO_LIST:
            start = os.path.commonprefix([*keys])  # noqa: RUF071
            most = min(len(keys) * _LISTED_FOR_A_LOOK, _KEYS_A_REQUEST)
            with suppress(BotoCoreError, ClientError):  # The looks below will say what is wrong.
                page = self._client.list_objects_v2(
                    Bucket=self._bucket, Prefix=self._prefix + start, MaxKeys=most
                )
                found = {info.key: info for info in self._listed(page) if info.key in wanted}
                is_whole = not page["IsTruncated"]
        # A listing does not say whether an archived object has been restored.
        unsure = [key for key in keys if (found[key].archived if key in found else not is_whole)]
        return found | {info.key: info for info in side_by_side(self.stat, unsure) if info}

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
                self._put(key, body)

    def swap(self, key: str, data: bytes, tag: str | None) -> bool:
        condition: dict[str, Any] = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        with self._explained(key), _unless_condition_fails():
            self._put(key, data, **condition)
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
            # Where the ETag proves nothing, a look afterwards stands in for CopySourceIfMatch, which some
            # servers ignore, and which SeaweedFS fails for unchanged objects that were written in parts.
            if not (made or source.key.startswith(layout.WORK)) and not self._is_unchanged(source):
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

    def finish_moves(self, sources: Mapping[str, ObjectInfo]) -> None:
        if self._deletes_in_bulk and len(sources) > 1:
            current = self.stat_all([source.key for source in sources.values()])
            unchanged = (
                s for s in sources.values() if s.key in current and current[s.key].version == s.version
            )
            refused = self._delete_at_once({source.key: _etag(source) for source in unchanged})
            sources = {
                destination: source for destination, source in sources.items() if source.key in refused
            }
        side_by_side(lambda destination: self.finish_move(sources[destination], destination), sources)

    def _is_unchanged(self, info: ObjectInfo) -> bool:
        return (current := self.stat(info.key)) is not None and current.version == info.version

    def delete(self, key: str) -> None:
        with self._explained(key), _unless_absent():
            self._client.delete_object(**self._at(key))

    def delete_all(self, keys: Collection[str]) -> None:
        in_bulk = self._deletes_in_bulk and len(keys) > 1
        side_by_side(self.delete, self._delete_at_once(dict.fromkeys(keys)) if in_bulk else keys)

    def _delete_at_once(self, etags: Mapping[str, str | None]) -> dict[str, str]:
        """Each key only if it has its ETag. Gives those that may still be there, with the server's code."""
        keys, refused = [*etags], dict[str, str]()
        for start in range(0, len(keys), _KEYS_A_REQUEST):
            some = keys[start : start + _KEYS_A_REQUEST]
            objects: Any = [
                {"Key": self._prefix + k} | ({"ETag": e} if (e := etags[k]) else {}) for k in some
            ]
            reply: Mapping[str, Any] = {}
            with suppress(BotoCoreError, ClientError):  # Such as for a name that XML cannot carry.
                reply = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": objects})
            gone = {item["Key"] for item in reply.get("Deleted", ())}
            codes = {item.get("Key"): item.get("Code", "") for item in reply.get("Errors", ())}
            refused |= {k: codes.get(self._prefix + k, "") for k in some if self._prefix + k not in gone}
        return refused

    def _put(self, key: str, body: bytes, **condition: Any) -> None:
        # Without a digest, SeaweedFS stores an empty object for a writer that dies before its first byte.
        digest = b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        self._client.put_object(**self._at(key), Body=body, ContentMD5=digest, **condition)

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
            parts = side_by_side(copy_part, range(0, source.size, step), threads=8)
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

    def _listed(self, page: Mapping[str, Any]) -> Iterator[ObjectInfo]:
        for item in page.get("Contents", ()):
            yield _info(item["Key"].removeprefix(self._prefix), item["Size"], item)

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
