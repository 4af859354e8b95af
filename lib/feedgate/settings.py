"""The deployment's settings: `feedgate.toml`, overridden by `FEEDGATE_*` variables."""

import os
import re
import tomllib
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin
from zoneinfo import ZoneInfo

import pydantic_settings
from pydantic import AfterValidator, Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from feedgate.airflow_settings import AirflowSettings as AirflowSettings
from feedgate.core.access import AccessSettings
from feedgate.core.addresses import checked_address
from feedgate.core.errors import SettingsError
from feedgate.core.load_settings import LoadSettings
from feedgate.core.problems import Severity
from feedgate.core.record import Record, explain

CONFIG_VARIABLE = "FEEDGATE_CONFIG"
REPO_NAME = re.compile(r"[\w-]+/(?!\.+$)[\w.-]+", re.ASCII)


class S3Settings(Record):
    endpoint_url: str | None = None
    region: str | None = None
    accept_delete_race: bool = False
    queue_url: str | None = None  # An SQS queue that gets the bucket's events.


class GitHubSettings(Record):
    repo: str | None = None
    token: SecretStr | None = None
    workflow: str = Field(default="schema-mapping.yml", min_length=1)
    ref: str = Field(default="main", min_length=1)
    api_url: str = "https://api.github.com"

    @field_validator("repo")
    @classmethod
    def _owner_and_name(cls, repo: str | None) -> str | None:
        if repo and not REPO_NAME.fullmatch(repo):
            raise ValueError("write it as owner/name")
        return repo or None

    @field_validator("api_url")
    @classmethod
    def _safe_for_a_token(cls, url: str) -> str:
        if not re.fullmatch(r"(https://[^\s/@?#]+|http://(127\.0\.0\.1|localhost)(:\d+)?)(/[^\s?#]*)?", url):
            raise ValueError("write it as https://host/api/v3, with no user name or password in it")
        return url.rstrip("/")


class AlertSettings(Record):
    slack_url: SecretStr | None = None
    slack_channels: dict[str, SecretStr] = {}  # More webhooks, by a name that stewards can choose.
    webhook_url: SecretStr | None = None
    email_to: tuple[Annotated[str, AfterValidator(checked_address)], ...] = ()
    slack_from: Severity = "notice"
    email_from: Severity = "notice"
    webhook_from: Severity = "notice"
    digest: bool = True
    digest_at: Annotated[time, AfterValidator(lambda at: at.replace(tzinfo=None))] = time(9)


class SmtpSettings(Record):
    host: str | None = None
    port: int | None = Field(default=None, gt=0, lt=65536)
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: str | None = None
    password: SecretStr | None = None
    sender: Annotated[str, AfterValidator(checked_address)] = "feedgate@localhost"

    @model_validator(mode="after")
    def _password_is_not_sent_bare(self) -> Self:
        if self.password and self.security == "none":
            raise ValueError("a password needs the security starttls or tls")
        return self


class CloudWatchSettings(Record):
    enabled: bool = False
    namespace: str = Field(default="Airflow/Ingestion", max_length=255, pattern=r"^[!-9;-~][ -~]*$")
    region: str | None = None
    endpoint_url: str | None = None
    per_feed: bool = False


class AlarmSettings(Record):
    backlog_minutes: float = Field(default=15, gt=0)
    failure_rate: float = Field(default=0.25, ge=0, le=1)
    fewest_files: int = Field(default=5, ge=1)  # In the last hour, for a failure rate to mean anything.
    run_minutes: float = Field(default=30, gt=0)


class LimitSettings(Record):
    """None keeps the reader's own limit."""

    file_bytes: int | None = Field(default=None, gt=0)
    unpacked_bytes: int | None = Field(default=None, gt=0)
    columns: int | None = Field(default=None, gt=0)
    cell_bytes: int | None = Field(default=None, gt=0)


class RuleSettings(Record):
    """The limits of one custom SQL rule on one file."""

    sql_seconds: float = Field(default=30, gt=0, le=86_400)
    sql_megabytes: int = Field(default=1_000, ge=50)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FEEDGATE_", env_nested_delimiter="__", env_ignore_empty=True, frozen=True, extra="forbid"
    )

    store: str | None = None
    home: Path = Path(".feedgate")
    dashboard_url: str | None = Field(default=None, pattern=r"^https?://[^\s/@?#|<>]+[^\s?#|<>]*$")
    timezone: ZoneInfo = ZoneInfo("UTC")
    s3: S3Settings = S3Settings()
    airflow: AirflowSettings = AirflowSettings()
    github: GitHubSettings = GitHubSettings()
    limits: LimitSettings = LimitSettings()
    loads: LoadSettings = LoadSettings()
    rules: RuleSettings = RuleSettings()
    access: AccessSettings = AccessSettings()
    alerts: AlertSettings = AlertSettings()
    smtp: SmtpSettings = SmtpSettings()
    cloudwatch: CloudWatchSettings = CloudWatchSettings()
    alarms: AlarmSettings = AlarmSettings()

    @property
    def store_location(self) -> str:
        return self.store or str(self.home / "store")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings  # The file's values arrive as arguments, below the environment.


def load_settings(store: str | None = None) -> Settings:
    """`store` is a command's `--store`, which goes before everything else."""
    values = _read_file()
    try:
        settings = Settings(**values)
    except ValidationError as error:
        raise SettingsError(f"A setting is wrong: {explain(error)}.") from None
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"A setting is wrong: {_not_json(error) or error}.") from None
    return settings.model_copy(update={"store": store}) if store else settings


def _not_json(error: Exception) -> str | None:
    """The library names only the section. Its cause has the variable's text."""
    text = getattr(error.__cause__, "doc", None)
    names = [name for name, value in os.environ.items() if name.startswith("FEEDGATE_") and value == text]
    return f"""{names[0]} is a list or a table, so write it as JSON, such as ["a", "b"]""" if names else None


def _read_file() -> dict[str, Any]:
    named = os.environ.get(CONFIG_VARIABLE)
    path = Path(named or "feedgate.toml")
    if not named and not path.exists():
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise SettingsError(f"Could not read the settings in {path}: {error}.") from None
    _refuse_secrets(Settings, values, ())
    return values


def _refuse_secrets(model: Any, values: dict[str, Any], above: tuple[str, ...]) -> None:
    if get_origin(model) is dict:  # Sections with names of the user's own.
        for name, section in values.items():
            if isinstance(section, dict):
                _refuse_secrets(get_args(model)[1], section, (*above, name))
    for name, field in getattr(model, "model_fields", {}).items():
        path = (*above, name)
        if name in values and field.annotation in (SecretStr | None, dict[str, SecretStr]):
            raise SettingsError(
                f"{'.'.join(path)} is a secret, so it cannot be in the settings file. "
                f"Set FEEDGATE_{'__'.join(path).upper()} instead."
            )
        if isinstance(values.get(name), dict):
            _refuse_secrets(field.annotation, values[name], path)
