"""Opens the store inside Airflow, whose variable and connection speak where our settings are silent."""

from typing import TYPE_CHECKING

from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException
from pydantic import SecretStr

from feedgate.actions.workspace import Workspace, open_workspace
from feedgate.core.errors import SettingsError
from feedgate.settings import GitHubSettings, S3Settings, load_settings

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

BUCKET_VARIABLE = "AWS_S3_BUCKET"
REPO_VARIABLE, TOKEN_VARIABLE = "GITHUB_REPO", "GITHUB_TOKEN"
AWS_CONNECTION = "aws_default"


def airflow_workspace(*, may_dispatch: bool = True) -> Workspace:
    settings = load_settings()
    if not settings.store:  # The default folder is no store for workers: each would have its own.
        settings = settings.model_copy(update={"store": _store_from_variable()})
    if may_dispatch:
        settings = settings.model_copy(update={"github": _github_from_variables(settings.github)})
    client = _client_from_connection(settings.s3) if "://" in settings.store_location else None
    return open_workspace(settings, s3_client=client)


def _store_from_variable() -> str:
    bucket = (Variable.get(BUCKET_VARIABLE, default=None) or "").strip()
    if not bucket:
        raise SettingsError(
            f"Airflow does not know which store to use. Set FEEDGATE_STORE for its workers and its "
            f"triggerer, or the Airflow variable {BUCKET_VARIABLE}."
        )
    return bucket if "://" in bucket else f"s3://{bucket}"


def _github_from_variables(github: GitHubSettings) -> GitHubSettings:
    if not (repo := github.repo or (Variable.get(REPO_VARIABLE, default=None) or "").strip()):
        return github
    token = github.token or SecretStr(Variable.get(TOKEN_VARIABLE, default=None) or "") or None
    return github.but(repo=repo, token=token)  # A wrong name is the dispatch's fault, and must stop no file.


def _client_from_connection(s3: S3Settings) -> "S3Client | None":
    """None without the connection, which leaves the credentials to boto3's own search."""
    try:
        Connection.get(AWS_CONNECTION)
    except AirflowNotFoundException:
        return None
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook  # Slow to import, and rarely needed locally.

    from feedgate.store.s3 import new_client

    hook = S3Hook(AWS_CONNECTION, region_name=s3.region)
    endpoint_url = s3.endpoint_url or hook.conn_config.get_service_endpoint_url("s3")
    merged = s3.but(endpoint_url=endpoint_url, region=hook.region_name)
    return new_client(merged, session=hook.get_session(hook.region_name), verify=hook.verify)
