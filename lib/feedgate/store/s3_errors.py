"""S3's errors, as one sentence with the remedy."""

from urllib.parse import urlsplit

from botocore.exceptions import (
    ClientError,
    NoCredentialsError,
    ParamValidationError,
    PartialCredentialsError,
    SSOError,
    TokenRetrievalError,
)

from feedgate.store.protocol import ArchivedError, StoreError, StoreUnavailableError

_SET_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def is_absent(error: ClientError) -> bool:
    return code_of(error) in ("NoSuchKey", "NotFound", "404")


def is_condition_failure(error: ClientError) -> bool:
    """412 is a condition that did not hold. 409 is a race with another conditional request."""
    return code_of(error) in ("PreconditionFailed", "412", "ConditionalRequestConflict")


def explain(error: Exception, bucket: str, key: str, endpoint: str) -> StoreError:
    if isinstance(error, NoCredentialsError | PartialCredentialsError):
        return StoreError(f"No AWS credentials were found; set {_SET_KEYS}.")
    if isinstance(error, ParamValidationError):
        return StoreError(f"{bucket!r} is not a bucket name; give the store as s3://bucket/prefix.")
    code = code_of(error) if isinstance(error, ClientError) else ""
    if isinstance(error, SSOError | TokenRetrievalError) or code in ("ExpiredToken", "TokenRefreshRequired"):
        return StoreUnavailableError("The AWS credentials have expired; renew them, and work will go on.")
    if not isinstance(error, ClientError):
        server = urlsplit(endpoint).netloc.rpartition("@")[2]
        return StoreUnavailableError(
            f"Could not reach S3 at {server}; check the network and the s3.endpoint_url setting."
        )
    if code == "NoSuchBucket":
        return StoreError(f"The bucket {bucket} does not exist; create it, or correct the store setting.")
    if code in ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"):
        return StoreError(f"S3 rejected the AWS credentials; check {_SET_KEYS}.")
    if code in ("InvalidObjectState", "ObjectNotInActiveTierError"):
        return ArchivedError(key)
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if status == 403:
        return StoreError(
            f"S3 denied access to {key} in {bucket}; check that the AWS credentials are right and allow "
            "s3:ListBucket, GetObject, PutObject and DeleteObject there."
        )
    if status == 429 or status >= 500 or code == "RequestTimeout":
        return StoreUnavailableError(
            f"S3 is busy or failing ({code}); files stay where they are until it answers."
        )
    return StoreError(
        f"S3 refused a request for {key} in {bucket} ({code}); check the bucket and its region."
    )
