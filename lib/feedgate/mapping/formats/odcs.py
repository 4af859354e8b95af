"""Open Data Contract Standard v3. A column's key is its property's `physicalName`."""

import re
from typing import Any, Literal
from urllib.parse import quote, unquote

from pydantic import Field, field_validator

from feedgate.contracts.model import Column, Contract
from feedgate.core.column_names import column_key
from feedgate.mapping.dbt_source import SQL_TYPES, column_type_of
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

_CLEAN_SERVER = "feedgate-clean"
_STATUSES = {"draft": "draft", "proposed": "draft", "active": "confirmed", "retired": "retired"}
_OPEN_CLASSIFICATIONS = {"", "public", "internal", "none", "unclassified"}


class _Custom(Part):
    property: str
    value: Any = None


class _Element(Part):
    custom_properties: list[_Custom] = Field(default_factory=list)

    @field_validator("custom_properties")
    @classmethod
    def _ours_holds_fields(cls, items: list[_Custom]) -> list[_Custom]:
        if any(item.property == CUSTOM_PROPERTY and not isinstance(item.value, dict) for item in items):
            raise ValueError(f"the value of {CUSTOM_PROPERTY} must be named fields")
        return items

    def ours(self) -> Tree | None:
        return next((item.value for item in self.custom_properties if item.property == CUSTOM_PROPERTY), None)

    def unread(self, above: str = "") -> list[str]:
        others = [item.property for item in self.custom_properties if item.property != CUSTOM_PROPERTY]
        return super().unread(above) + [f"{above}customProperties.{name}" for name in others]


class _TypeOptions(Part):
    format: str = ""


class _Property(_Element):
    name: str
    physical_name: str = ""
    logical_type: (
        Literal["string", "date", "timestamp", "time", "number", "integer", "boolean"]
        | Literal["object", "array", "map", "vector"]
        | None
    ) = None
    logical_type_options: _TypeOptions = Field(default_factory=_TypeOptions)
    physical_type: str = ""
    description: str = ""
    classification: str = ""
    required: bool = False


class _Table(_Element):
    name: str
    logical_type: str = ""
    description: str = ""
    properties: list[_Property] = Field(default_factory=list)


class _Description(Part):
    purpose: str = ""


class _Member(Part):
    username: str
    role: str = ""


class _Team(Part):
    name: str = ""
    members: list[_Member] = Field(default_factory=list)


class _Channel(Part):
    channel: str
    url: str = ""


class _Server(Part):
    server: str


class _Document(_Element):
    api_version: str = Field(pattern=r"^v3\.")
    kind: Literal["DataContract"]
    id: str = ""
    name: str = ""
    domain: str = ""
    version: str = ""
    status: str = ""
    description: _Description = Field(default_factory=_Description)
    team: _Team = Field(default_factory=_Team)
    support: list[_Channel] = Field(default_factory=list)
    servers: list[_Server] = Field(default_factory=list)
    tables: list[_Table] = Field(alias="schema")

    @field_validator("team", mode="before")
    @classmethod
    def _team_was_a_list_in_3_0(cls, team: object) -> object:
        return {"members": team} if isinstance(team, list) else team


def write(contract: Contract) -> Tree:
    source, _, table = contract.feed.partition(".")
    mailto = f"mailto:{quote(contract.contact, safe='@+')}"
    return filled(
        apiVersion="v3.1.0",
        kind="DataContract",
        id=contract.feed,
        domain=source,
        version=f"{contract.version}.0.0",
        status="active" if contract.status == "confirmed" else contract.status,
        description=filled(purpose=contract.description),
        team=filled(name=contract.owner),
        support=contract.contact and [{"channel": "partner", "tool": "email", "url": mailto}],
        schema=[{"name": table, "logicalType": "object", "properties": [*map(_property, contract.columns)]}],
    )


def _property(column: Column) -> Tree:
    # The standard's `required` means "no empty cells", which a contract's does not, so it is never written.
    logical_types = {"decimal": "number", "float": "number", "unknown": "string"}
    return filled(
        name=column.name,
        physicalName=column.key,
        logicalType=logical_types.get(column.type, column.type),
        physicalType=SQL_TYPES.get(column.type),
        description=column.description,
        classification=column.sensitive and "restricted",
    )


def servers(clean_location: str | None) -> Tree:
    if not clean_location:
        return {}
    files = f"{clean_location.rstrip('/')}/*.parquet"
    place = {"type": "local", "path": files}
    if files.startswith("s3://"):
        place = {"type": "s3", "location": quote(files, safe=":/*=")}
    return {"servers": [{"server": _CLEAN_SERVER, **place, "format": "parquet"}]}


def attach(document: Tree, whole: Tree, columns: list[Tree]) -> None:
    for element, custom in [
        (document, whole),
        *zip(document["schema"][0]["properties"], columns, strict=True),
    ]:
        if custom or element is document:  # Even an empty one marks the document as ours.
            element["customProperties"] = [{"property": CUSTOM_PROPERTY, "value": custom}]


def read(tree: Tree, feed: str | None) -> Reading:
    document = validated(_Document, tree, WHAT)
    table, left_out = choose_table([(table.name, table) for table in document.tables], feed, "schema")
    ours = document.ours()
    owners = [member.username for member in document.team.members if "owner" in member.role.lower()]
    owner = document.team.name or next(iter(owners), "")
    mailbox = next((channel for channel in document.support if channel.url.startswith("mailto:")), None)
    major = re.match(r"v?([1-9]\d{0,8})", document.version)
    fields = filled(
        feed=feed_named(table.name, document.domain),
        version=major and int(major[1]),
        status=_STATUSES.get(document.status.lower()),
        description=document.description.purpose or table.description,
        owner=owner,
        contact=mailbox and unquote(mailbox.url.removeprefix("mailto:")),
    )
    left_out += document.unread() + document.description.unread("description.")
    left_out += document.team.unread("team.") + table.unread("schema.")
    left_out += [f"team: {member.username}" for member in document.team.members if member.username != owner]
    left_out += [f"support: {channel.channel}" for channel in document.support if channel is not mailbox]
    left_out += [f"servers: {server.server}" for server in document.servers if server.server != _CLEAN_SERVER]
    left_out += filled(
        id=ours is None and document.id not in ("", fields.get("feed")),
        name=document.name,
        status=document.status and "status" not in fields,
        **{"schema.description": table.description not in ("", fields.get("description", ""))},
    )
    return Said(fields, ours, left_out), [_column(item, ours is not None) for item in table.properties]


def _column(item: _Property, in_our_document: bool) -> Said:
    left_out = item.unread() + item.logical_type_options.unread("logicalTypeOptions.")
    physical, format = column_type_of(item.physical_type), item.logical_type_options.format
    type: str = item.logical_type or physical
    if type == "number":
        type = "float" if physical == "float" or format in ("f32", "f64") else "decimal"
    elif type == "date" and physical in ("timestamp", "time") and not in_our_document:
        type = physical  # Version 3.0 had one logical type for all three.
    elif type in ("object", "array", "map", "vector"):
        left_out.append(f"logicalType {type} (read as string)")
        type = "string"
    date_order = date_order_of(format) if type in ("date", "timestamp") else None
    if format and not date_order and type != "float":
        left_out.append("logicalTypeOptions.format")
    if item.physical_type and item.physical_type.lower() not in SQL_TYPES.values():
        left_out.append("the exact physicalType")
    if item.required:
        left_out.append("required (no empty cells)")

    fields: Tree = {"name": item.name} | filled(
        type=type != "unknown" and type,
        description=item.description,
        sensitive=item.classification.lower() not in _OPEN_CLASSIFICATIONS,
        date_order=date_order,
    )
    if in_our_document:
        fields |= filled(key=item.physical_name)
    elif column_key(item.physical_name) not in ("", column_key(item.name)):
        fields["aliases"] = [item.physical_name]  # The file may be headed with either.
    return Said(fields, item.ours(), left_out)
