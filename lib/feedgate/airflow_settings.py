"""The settings of Airflow, of the DAGs that may be run in it, and of the sensors."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, SecretStr, StringConstraints, field_validator, model_validator

from feedgate.core.cron import Cron
from feedgate.core.record import Record

DagId = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=250)]
# Lower case, because a variable such as FEEDGATE_AIRFLOW__HANDLERS__NOTIFY__URL must find it.
ShortName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=60)]
CallablePath = Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+)*:\w+(\.\w+)*$")]


class DagSettings(Record):
    dag_id: DagId | dict[str, DagId]  # One id, or one for each environment.
    role: Literal["steward", "admin"] = "steward"
    feed: str | None = None
    result_task: str | None = None
    result_key: str = "return_value"
    retries: int = Field(default=0, ge=0, le=20)

    @model_validator(mode="before")
    @classmethod
    def _id_alone(cls, value: Any) -> Any:
        return {"dag_id": value} if isinstance(value, str) else value


class HandlerSettings(Record):
    """A callable or, without one, a webhook."""

    callable: CallablePath | None = None
    url: SecretStr | None = None
    dags: tuple[str, ...] = ("*",)  # Globs over the names in the allow-list.
    on: tuple[Literal["success", "failed"], ...] = ("success", "failed")
    tries: int = Field(default=5, ge=1, le=100)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.callable and self.url:
            raise ValueError("a handler has a callable or a url, not both")
        return self


class SensorSettings(Record):
    key: str = Field(min_length=1)
    bucket: str | None = None
    wildcard: bool = False
    connection: str = "aws_default"
    verify: bool | str | None = Field(default=None, union_mode="left_to_right")
    schedule: Cron | None = None  # None: only by hand.
    poke_seconds: float = Field(default=60, gt=0)
    timeout_seconds: float = Field(default=3600, gt=0)
    retries: int = Field(default=2, ge=0)
    soft_fail: bool = False
    dag: str | None = None
    conf: dict[str, JsonValue] = {}
    callable: CallablePath | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.bucket) == self.key.startswith("s3://"):
            raise ValueError("give a bucket and a key, or the key alone as s3://bucket/key")
        if bool(self.dag) == bool(self.callable):
            raise ValueError("name either the dag or the callable to run when the key appears")
        return self


class AirflowSettings(Record):
    enabled: bool = True
    url: str | None = None
    version: int = Field(default=3, ge=2, le=3)
    username: str | None = None
    password: SecretStr | None = None
    mwaa_environment: str | None = None
    mwaa_region: str | None = None
    retry_seconds: float = Field(default=10, ge=0, le=3600)
    own_dags: bool = True
    environment: str | None = None
    dags: dict[str, DagSettings] = {}
    handlers: dict[ShortName, HandlerSettings] = {}
    sensors: dict[ShortName, SensorSettings] = {}
    watch_seconds: float | None = Field(default=None, ge=0.1, le=3600)
    starting_marker: Path | None = None  # Set by `feedgate up`: this file exists while its Airflow starts.

    def __hash__(self) -> int:
        return hash((self.url, self.mwaa_environment))

    @property
    def has_own_dags(self) -> bool:
        """Feedgate's DAGs need Airflow 3. Without them, its own work is done in-process."""
        return self.own_dags and self.version == 3

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise ValueError("write it as https://host:port, with no user name or password in it")
        return url

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.url and self.mwaa_environment:
            raise ValueError("set url or mwaa_environment, not both")
        for name, dag in self.dags.items():
            if isinstance(dag.dag_id, dict) and not self.environment:
                raise ValueError(f"dags.{name} has an id for each environment, so set airflow.environment")
        for name, sensor in self.sensors.items():
            if sensor.dag and sensor.dag not in self.dags:
                raise ValueError(f"sensors.{name}.dag must be one of the names under airflow.dags")
        return self
