"""Opens the store inside Airflow, whose variable and connection speak where our settings are silent."""

from dataclasses import replace
from typing import TYPE_CHECKING

from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException
from pydantic import SecretStr

from feedgate.actions.workspace import Workspace, open_workspace
from feedgate.core.errors import SettingsError
from feedgate.settings import GitHubSettings, S3Settings, load_settings

if TYPE_CHECKING:
    from boto3 import Session
    from mypy_boto3_s3 import S3Client

BUCKET_VARIABLE = "AWS_S3_BUCKET"
REPO_VARIABLE, TOKEN_VARIABLE = "GITHUB_REPO", "GITHUB_TOKEN"
AWS_CONNECTION = "aws_default"
SLACK_CONNECTION = "slack_default"
_SLACK_HOOKS = "hooks.slack.com/services"


def airflow_workspace(
    store: str | None = None, aws_connection: str | None = None, *, may_dispatch: bool = True
) -> Workspace:
    settings, aws_connection = load_settings(store), aws_connection or AWS_CONNECTION
    if not settings.store:  # The default folder is no store for workers: each would have its own.
        settings = settings.model_copy(update={"store": _store_from_variable()})
    if may_dispatch:
        settings = settings.model_copy(update={"github": _github_from_variables(settings.github)})
    client = (
        _client_from_connection(settings.s3, aws_connection) if "://" in settings.store_location else None
    )
    if not settings.alerts.slack_url and (url := _slack_url_from_connection()):
        settings = settings.model_copy(update={"alerts": settings.alerts.but(slack_url=url)})
    return replace(open_workspace(settings, s3_client=client), aws_session=_session_from_connection)


def _connection(name: str) -> Connection | None:
    try:
        connection: Connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    return connection


def _slack_url_from_connection() -> SecretStr | None:
    """The password is the whole address, or the part after the host. A bot's token is no webhook."""
    if (connection := _connection(SLACK_CONNECTION)) is None:
        return None
    token = (connection.password or connection.extra_dejson.get("webhook_token") or "").strip()
    host = connection.host or _SLACK_HOOKS
    if token.startswith("xox") or not (token or "/services/" in host.rstrip("/")):
        return None
    base = host if "://" in host else f"{connection.schema or 'https'}://{host}"
    return SecretStr(token if "://" in token else f"{base.rstrip('/')}/{token.lstrip('/')}".rstrip("/"))


def _session_from_connection() -> "Session | None":
    if _connection(AWS_CONNECTION) is None:
        return None
    from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook

    hook = AwsBaseHook(AWS_CONNECTION, client_type="cloudwatch")
    return hook.get_session(hook.region_name)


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


def _client_from_connection(s3: S3Settings, name: str) -> "S3Client | None":
    """None without the connection, which leaves the credentials to boto3's own search."""
    if _connection(name) is None:
        return None
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook  # Slow to import, and rarely needed locally.

    from feedgate.store.s3_client import new_client

    hook = S3Hook(name, region_name=s3.region)
    endpoint_url = s3.endpoint_url or hook.conn_config.get_service_endpoint_url("s3")
    merged = s3.but(endpoint_url=endpoint_url, region=hook.region_name)
    return new_client(merged, session=hook.get_session(hook.region_name), verify=hook.verify)
