"""Frictionless Table Schema, alone or inside a resource or a package. It describes the partner's file."""

from typing import Literal

from pydantic import Field

from feedgate.contracts.model import Column, Contract
from feedgate.mapping.documents import Tree, filled, validated
from feedgate.mapping.formats.standard import (
    CUSTOM_PROPERTY,
    WHAT,
    Part,
    Reading,
    Said,
    choose_table,
    date_order_of,
    feed_named,
)

_PROFILE = "https://datapackage.org/profiles/2.0/tableschema.json"
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789._-/")
_THEIR_TYPES = {"decimal": "number", "float": "number", "timestamp": "datetime", "unknown": "any"}
_OUR_TYPES = {"number": "decimal", "datetime": "timestamp", "any": "unknown", "year": "integer"}
_KEPT_AS_TEXT = ("object", "array", "list", "yearmonth", "duration", "geopoint", "geojson")
# By whether the file must have every column, and whether it may have others.
_FIELDS_MATCH = {
    (True, False): "equal",
    (True, True): "subset",
    (False, False): "superset",
    (False, True): "partial",
}


class _MissingValue(Part):
    value: str


class _Element(Part):
    description: str = ""
    missing_values: list[str | _MissingValue] = Field(default_factory=list)
    feedgate: Tree | None = None

    def null_words(self) -> list[str]:
        return [
            word for item in self.missing_values if (word := item if isinstance(item, str) else item.value)
        ]


class _Field(_Element):
    name: str
    title: str = ""
    type: (
        Literal["string", "number", "integer", "boolean", "date", "time", "datetime", "year", "any"]
        | Literal["object", "array", "list", "yearmonth", "duration", "geopoint", "geojson"]
    ) = "any"
    format: str = "default"
    decimal_char: Literal[".", ","] | None = None
    constraints: Part = Field(default_factory=Part)


class _Schema(_Element):
    profile: str = Field(default="", alias="$schema")
    name: str = ""
    fields_match: Literal["exact", "equal", "subset", "superset", "partial"] | None = None
    fields: list[_Field]


class _Dialect(Part):
    delimiter: str = ""
    quote_char: str = ""
    header: bool = True


class _Resource(Part):
    name: str = ""
    description: str = ""
    encoding: str = ""
    dialect: _Dialect = Field(default_factory=_Dialect)
    table: _Schema | None = Field(default=None, alias="schema")


class _Package(Part):
    name: str = ""
    resources: list[_Resource]


def write(contract: Contract) -> Tree:
    all_required = all(column.required and not column.required_from for column in contract.columns)
    return {
        "$schema": _PROFILE,
        **filled(
            name=_NAME_CHARACTERS.issuperset(contract.feed) and contract.feed,
            description=contract.description,
        ),
        "fieldsMatch": _FIELDS_MATCH[all_required, contract.policy.on_new_column == "accept"],
        "missingValues": _missing_values(*contract.read.null_words),
        "fields": [_field(column, contract) for column in contract.columns],
    }


def _field(column: Column, contract: Contract) -> Tree:
    # `constraints.required` means "no empty cells", which a contract's `required` does not.
    type = _THEIR_TYPES.get(column.type, column.type)
    return filled(
        name=column.name,
        type=type,
        description=column.description,
        decimalChar=type == "number" and (column.decimal_mark or contract.read.decimal_mark),
        # A field's list replaces the schema's, where a column's adds to the file's.
        missingValues=column.null_words and _missing_values(*contract.read.null_words, *column.null_words),
    )


def _missing_values(*words: str) -> list[str]:
    return list(dict.fromkeys(("", *words)))


def attach(document: Tree, whole: Tree, columns: list[Tree]) -> None:
    for element, custom in [(document, whole), *zip(document["fields"], columns, strict=True)]:
        element[CUSTOM_PROPERTY] = custom


def read(tree: Tree, feed: str | None) -> Reading:
    source, left_out = "", []
    if "resources" in tree:
        package = validated(_Package, tree, WHAT)
        source, left_out, resources = package.name, package.unread(), package.resources
    else:
        bare = "fields" in tree
        resources = [
            _Resource(schema=validated(_Schema, tree, WHAT)) if bare else validated(_Resource, tree, WHAT)
        ]
    tables = [(resource.name, (resource, resource.table)) for resource in resources if resource.table]
    (resource, schema), others = choose_table(tables, feed, "resources")
    left_out += others + [f"resources: {other.name}" for other in resources if not other.table]
    left_out += resource.unread() + resource.dialect.unread("dialect.") + schema.unread()

    options = filled(
        null_words=schema.null_words(),
        encoding=resource.encoding,
        delimiter=resource.dialect.delimiter,
        quote=resource.dialect.quote_char,
    )
    fields = filled(
        feed=feed_named(schema.name or resource.name, source),
        description=schema.description or resource.description,
        read=options if resource.dialect.header else options | {"has_header": False},
    )
    columns = [_column(field, schema) for field in schema.fields]
    if schema.fields_match:
        fields["policy"] = {
            "on_new_column": "accept" if schema.fields_match in ("subset", "partial") else "hold"
        }
        for column in columns:
            column.standard["required"] = schema.fields_match not in ("superset", "partial")
    if schema.fields_match == "exact":
        left_out.append("fieldsMatch: the order of the columns")
    return Said(fields, schema.feedgate, left_out), columns


def _column(field: _Field, schema: _Schema) -> Said:
    left_out = field.unread() + field.constraints.unread("constraints.")
    type = _OUR_TYPES.get(field.type, field.type)
    if type in _KEPT_AS_TEXT:
        left_out.append(f"type {type} (read as string)")
        type = "string"
    date_order = date_order_of(field.format) if type in ("date", "timestamp") else None
    if field.format not in ("default", "any") and not date_order:
        left_out.append("format")
    if field.title and field.description:
        left_out.append("title")
    if "missing_values" in field.model_fields_set and set(schema.null_words()) - set(field.null_words()):
        left_out.append("missingValues (those of the schema apply too)")
    fields = filled(
        type=type != "unknown" and type,
        description=field.description or field.title,
        null_words=[word for word in field.null_words() if word not in schema.null_words()],
        date_order=date_order,
        decimal_mark=field.decimal_char,
    )
    return Said({"name": field.name} | fields, field.feedgate, left_out)
