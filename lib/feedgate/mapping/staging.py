"""The text of a staging model, of its YAML, and of a dbt project to hold them."""

from feedgate.contracts.model import Column
from feedgate.mapping.dbt_source import column_entry, source_entry
from feedgate.mapping.dbt_text import jinja_text, path_name, sql_name
from feedgate.mapping.documents import Tree, filled, to_yaml
from feedgate.mapping.records import COLUMN, ColumnMapping, Schema, TableMapping, Target

PROJECT_FILE = "dbt_project.yml"


def model_name(schema: Schema) -> str:
    return f"stg_{path_name(schema.source_system)}__{path_name(schema.table_name)}"


def model_sql(schema: Schema, mapping: TableMapping, target: Target | None) -> list[str]:
    """One line a column, with the comma in front, so that a new column changes no other line."""
    items = {entry.target_column: _expression(entry) for entry in mapping.column_mappings}
    if target:
        unmatched = set(mapping.unmatched_target_columns)
        for column in target.columns:
            if column.name in unmatched:
                items[column.name] = f"cast(null as {column.sql_type or 'varchar'})"
        order = {column.name: position for position, column in enumerate(target.columns)}
        items = dict(sorted(items.items(), key=lambda item: order.get(item[0], len(order))))
    columns = [
        expression if expression == sql_name(name) else f"{expression} as {sql_name(name)}"
        for name, expression in items.items()
    ]
    return [
        "-- Written by `feedgate map`, which keeps your edits when it runs again.",
        "select",
        *(f"    {',' if position else ' '} {column}" for position, column in enumerate(columns)),
        f"from {{{{ source('{path_name(schema.source_system)}', '{path_name(schema.table_name)}') }}}}",
    ]


def _expression(entry: ColumnMapping) -> str:
    return entry.transformation.replace(COLUMN, sql_name(entry.source_column or ""))


def model_properties(schema: Schema, mapping: TableMapping, target: Target | None) -> Tree:
    sources = {
        column.source_column: Column(
            key=column.source_column,
            name=column.name,
            type=column.type or "unknown",
            sensitive=column.sensitive,
            description=column.description,
        )
        for column in schema.columns
    }
    wanted = {column.name: column.description for column in target.columns} if target else {}
    columns = []
    for entry in mapping.column_mappings:
        source = sources.get(entry.source_column or "")
        description = source and (source.description or f"“{source.name}” in the partner's file.")
        described = column_entry(
            entry.target_column,
            wanted.get(entry.target_column) or description or "",
            sensitive=source and source.sensitive,
        )
        # One file suggested these tests, and the contract does not promise them, so they only warn.
        tests = [{test: {"config": {"severity": "warn"}}} for test in entry.tests]
        # dbt puts a column's name into a test's SQL without escaping it.
        plain = jinja_text(entry.target_column) == entry.target_column and not set('"`\\') & set(
            entry.target_column
        )
        columns.append(described | filled(data_tests=plain and tests))
    columns += [column_entry(name, wanted[name]) for name in mapping.unmatched_target_columns]
    feed = f"{schema.source_system}.{schema.table_name}"
    return {
        "version": 2,
        "sources": [
            source_entry(schema.source_system, schema.table_name, sources.values(), schema.clean_location)
        ],
        "models": [
            {
                "name": model_name(schema),
                "description": jinja_text(f"The rows of every delivery of {feed} that has passed."),
                "columns": columns,
            }
        ],
    }


def new_project() -> dict[str, str]:
    """For a folder that has no dbt project yet: one that builds into a local DuckDB file."""
    output = {"type": "duckdb", "path": "warehouse.duckdb"}
    return {
        PROJECT_FILE: to_yaml({"name": "feeds", "profile": "feeds", "model-paths": ["models"]}),
        "profiles.yml": to_yaml({"feeds": {"target": "local", "outputs": {"local": output}}}),
    }
