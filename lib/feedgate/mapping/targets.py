"""The columns to map onto, from a dbt model's YAML or from a contract."""

from pydantic import BaseModel, Field

from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.dbt_source import SQL_TYPES, column_type_of
from feedgate.mapping.documents import Tree, parse, validated
from feedgate.mapping.formats import read_contract
from feedgate.mapping.records import Target

_WHAT = "The target"
_WIDE_DECIMAL = "decimal(38, 9)"  # A bare `decimal` keeps three places in DuckDB and none in Snowflake.


class _Column(BaseModel):
    name: str
    data_type: str | None = None
    description: str | None = None


class _Model(BaseModel):
    name: str
    columns: list[_Column] = Field(default_factory=list)


class _Properties(BaseModel):
    models: list[_Model] = Field(min_length=1)


def read_target(text: str, model: str | None = None) -> Target:
    """`model` chooses among several models of a dbt file, or several tables of a contract."""
    tree = parse(text, _WHAT)
    return validated(Target, _of_dbt(tree, model) if "models" in tree else _of_contract(tree, model), _WHAT)


def _of_dbt(tree: Tree, wanted: str | None) -> Tree:
    models = validated(_Properties, tree, _WHAT).models
    chosen = [model for model in models if wanted in (None, model.name)]
    if len(chosen) != 1:
        names = ", ".join(model.name for model in models)
        raise InvalidRequestError(f"Choose one of the target's models with --model: {names}.")
    columns = [
        {
            "name": column.name,
            "type": column_type_of(column.data_type or ""),
            "sql_type": column.data_type or "",
            "description": (column.description or "").strip(),
        }
        for column in chosen[0].columns
    ]
    return {"name": chosen[0].name, "columns": columns}


def _of_contract(tree: Tree, table: str | None) -> Tree:
    # A Table Schema need not have a name, and a target needs none.
    contract = read_contract(tree, feed=f"target.{table or 'contract'}").contract
    columns = [
        {
            "name": column.key,
            "aliases": column.names,
            "type": column.type,
            "sql_type": _WIDE_DECIMAL if column.type == "decimal" else SQL_TYPES.get(column.type, ""),
            "description": column.description,
        }
        for column in contract.columns
    ]
    return {"name": table or "contract", "columns": columns}
