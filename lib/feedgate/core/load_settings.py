"""The `[loads]` section of the settings."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import Field, JsonValue, SecretStr, field_validator, model_validator

from feedgate.core.cron import Cron
from feedgate.core.record import Record

LoadMode = Literal["replace", "append", "merge"]
MODE_WORDS: dict[LoadMode, str] = {
    "append": "adds rows",
    "merge": "updates rows",
    "replace": "replaces all rows",
}
# It becomes part of a DAG id and of a variable's name. Having no dot, it is never a feed's.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,99}$")]

EMBEDDED_TARGET = "warehouse"


class Database(Record):
    url: str | None = None
    password: SecretStr | None = None
    connection: str | None = None  # An Airflow connection's id, in place of `url`.

    @field_validator("url")
    @classmethod
    def _has_no_password(cls, url: str | None) -> str | None:
        if url and not re.match(r"[\w+]+://", url):
            raise ValueError("write it as dialect://user@host:port/database")
        if url and (re.match(r"[\w+]+://[^/:@]*:[^@]*@", url) or "password" in parse_qs(urlsplit(url).query)):
            raise ValueError(
                "leave the password out, and set it in the environment, "
                "as FEEDGATE_LOADS__SOURCES__<NAME>__PASSWORD or FEEDGATE_LOADS__TARGETS__<NAME>__PASSWORD"
            )
        return url

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.url) == bool(self.connection):
            raise ValueError("give either url or connection")
        return self

    @property
    def dialect(self) -> str:
        name = (self.url or "").partition(":")[0].partition("+")[0]
        return "postgresql" if name == "postgres" else name


class SourceSettings(Database):
    read_only: bool = False  # Its snapshots go to the store.
    work_schema: str | None = None  # Where its snapshots are made. None: the connection's default schema.


class TargetSettings(Database):
    default_schema: str | None = None
    work_schema: str = "_feedgate"
    feeds: tuple[str, ...] = ("*",)  # Globs: the feeds that stewards may load into it.

    @model_validator(mode="after")
    def _is_supported(self) -> Self:
        if self.url and not (self.dialect == "postgresql" or re.match("duckdb:///[^:]", self.url)):
            raise ValueError("a target's url starts with postgresql:// or duckdb:///")
        return self


class TableSettings(Record):
    source: str
    query: str = Field(min_length=1)  # Jinja.
    params: dict[str, JsonValue] = {}
    target: str = EMBEDDED_TARGET
    target_schema: str | None = None
    table: str | None = None  # None: the load's name.
    mode: LoadMode = "replace"
    key: tuple[str, ...] = ()
    chunk_rows: int | None = Field(default=None, gt=0)
    rules: tuple[dict[str, JsonValue], ...] = ()

    @model_validator(mode="after")
    def _merge_has_key(self) -> Self:
        if (self.mode == "merge") != bool(self.key):
            raise ValueError('key and mode = "merge" go together')
        return self


class LoadSettings(Record):
    schedule: Cron | None = None  # In the deployment's time zone, for the DAG that starts all tables.
    chunk_rows: int = Field(default=500_000, gt=0)
    sources: dict[Name, SourceSettings] = {}
    targets: dict[Name, TargetSettings] = {}
    tables: dict[Name, TableSettings] = {}

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, table in self.tables.items():
            if table.source not in self.sources:
                raise ValueError(f"tables.{name}.source is not one of loads.sources")
            if table.target not in (*self.targets, EMBEDDED_TARGET):
                raise ValueError(f"tables.{name}.target is not one of loads.targets")
        return self
