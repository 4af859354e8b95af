"""What a mapping is made from, and what it is."""

from collections import Counter
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from feedgate.reading.limits import Limits
from feedgate.reading.options import ColumnType

COLUMN = "{column}"  # In a transformation: the source column, quoted as it needs.
DataTest = Literal["not_null", "unique"]


class _Open(BaseModel):
    """People and other tools write these too, and may add fields of their own."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, defer_build=True)


class SchemaColumn(_Open):
    name: str = Field(min_length=1)
    key: str = ""
    type: ColumnType | None = None
    aliases: list[str] = Field(default_factory=list)
    required: bool = True
    required_from: str | None = None
    sensitive: bool = False
    description: str = ""
    semantic_type: str = "text"
    null_count: int | None = None
    unique_count: int | None = None

    @property
    def source_column(self) -> str:
        """The one-file DAG made no clean files, so its columns go by their names as written."""
        return self.key or self.name


class Schema(_Open):
    source_system: str = Field(min_length=1)
    table_name: str = Field(min_length=1)
    contract_version: int | None = None
    clean_location: str | None = None
    files_are: str = "increments"
    row_count: int = 0
    columns: list[SchemaColumn] = Field(min_length=1, max_length=Limits().columns)

    @field_validator("columns")
    @classmethod
    def _are_distinct(cls, columns: list[SchemaColumn]) -> list[SchemaColumn]:
        _refuse_repeats([column.source_column for column in columns], "name")
        return columns


class TargetColumn(_Open):
    name: str = Field(min_length=1)
    aliases: list[str] = Field(default_factory=list)
    type: ColumnType = "unknown"
    sql_type: str = ""
    description: str = ""


class Target(_Open):
    name: str
    columns: list[TargetColumn] = Field(min_length=1, max_length=Limits().columns)

    @field_validator("columns")
    @classmethod
    def _are_distinct(cls, columns: list[TargetColumn]) -> list[TargetColumn]:
        _refuse_repeats([column.name.casefold() for column in columns], "name")
        return columns


class ColumnMapping(_Open):
    source_column: str | None = None  # None for a column that a person computes.
    target_column: str = Field(min_length=1)
    type: str = "unknown"
    transformation: str = Field(default=COLUMN, min_length=1)
    confidence: float = 1.0
    evidence: list[str] = Field(default_factory=list)
    tests: list[DataTest] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.source_column is None and COLUMN in self.transformation:
            raise ValueError(f"it needs a source_column, or a transformation without {COLUMN}")
        return self


class TableMapping(_Open):
    source_system: str
    table_name: str
    contract_version: int | None = None
    target: str | None = None
    column_mappings: list[ColumnMapping]
    unmatched_source_columns: list[str] = Field(default_factory=list)
    unmatched_target_columns: list[str] = Field(default_factory=list)
    set_aside: list[ColumnMapping] = Field(default_factory=list)  # Edited, but their source has gone.

    @field_validator("column_mappings")
    @classmethod
    def _are_distinct(cls, entries: list[ColumnMapping]) -> list[ColumnMapping]:
        _refuse_repeats([entry.target_column.casefold() for entry in entries], "target_column")
        return entries


class Baseline(_Open):
    """What the last run would have written had nobody edited that file. Any difference is a person's."""

    contract_version: int | None = None
    target: Target | None = None
    column_mappings: list[ColumnMapping] = Field(default_factory=list)
    sql: list[str] = Field(default_factory=list)
    yaml: list[str] = Field(default_factory=list)


def _refuse_repeats(names: list[str], field: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"two have the {field} {repeated[0]}")
