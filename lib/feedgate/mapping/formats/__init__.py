"""Contracts as files: our own YAML, Open Data Contract Standard v3, Frictionless Table Schema and dbt."""

from dataclasses import dataclass
from typing import Literal

from feedgate.contracts.model import Contract
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.dbt_source import source_entry
from feedgate.mapping.documents import Tree, parse, to_json, to_yaml, validated
from feedgate.mapping.formats import odcs, table_schema
from feedgate.mapping.formats.standard import WHAT, Standard, from_standard, to_standard

ExportFormat = Literal["feedgate", "odcs", "frictionless", "dbt"]

FORMAT_FIELD = "feedgate_contract"
FORMAT_VERSION = 1

_ODCS = Standard(odcs.write, odcs.read, odcs.attach)
_FRICTIONLESS = Standard(table_schema.write, table_schema.read, table_schema.attach)


@dataclass(frozen=True)
class Imported:
    contract: Contract
    format: ExportFormat
    left_out: tuple[str, ...] = ()  # One line for each thing in the document that the contract does not hold.


def export_contract(contract: Contract, format: ExportFormat, *, clean_location: str | None = None) -> str:
    """`clean_location` is the URL or folder of the feed's clean Parquet files."""
    match format:
        case "feedgate":
            return to_yaml({FORMAT_FIELD: FORMAT_VERSION, **_own_fields(contract)})
        case "odcs":
            return to_yaml(to_standard(contract, _ODCS) | odcs.servers(clean_location))
        case "frictionless":
            return to_json(to_standard(contract, _FRICTIONLESS))
        case "dbt":
            source, _, table = contract.feed.partition(".")
            entry = source_entry(source, table, contract.columns, clean_location, contract.description)
            return to_yaml({"version": 2, "sources": [entry]})
    raise InvalidRequestError(f"There is no format {format}. Choose feedgate, odcs, frictionless or dbt.")


def parse_contract(text: str) -> Tree:
    return parse(text, WHAT)


def read_contract(tree: Tree, *, feed: str | None = None, current: Contract | None = None) -> Imported:
    """`feed` goes before the document's own name, and chooses among its tables.

    With the feed's `current` contract, a document of another tool changes only what it speaks of: columns
    keep their keys and aliases, and the feed keeps its policy.
    """
    if FORMAT_FIELD in tree:
        tree = dict(tree)
        if (version := tree.pop(FORMAT_FIELD)) != FORMAT_VERSION:
            raise InvalidRequestError(
                f"{FORMAT_FIELD} is {version}, but this version of Feedgate reads only {FORMAT_VERSION}."
            )
        return Imported(validated(Contract, tree | ({"feed": feed} if feed else {}), WHAT), "feedgate")
    if "apiVersion" in tree or "kind" in tree:
        contract, left_out = from_standard(tree, _ODCS, feed, current)
        return Imported(contract, "odcs", left_out)
    if tree.keys() & {"fields", "schema", "resources"}:
        contract, left_out = from_standard(tree, _FRICTIONLESS, feed, current)
        return Imported(contract, "frictionless", left_out)
    raise InvalidRequestError(
        f"This is not a contract that Feedgate can read. It needs the field {FORMAT_FIELD} (Feedgate), "
        "apiVersion (Open Data Contract Standard v3) or fields (Frictionless Table Schema)."
    )


def _own_fields(contract: Contract) -> Tree:
    """Every choice for the feed is spelled out, ready to edit. A column lists only what is special to it."""
    fields = contract.model_dump(mode="json", exclude={"columns", "rules"})
    lists = {"columns": contract.columns, "rules": contract.rules}
    return fields | {
        name: [item.model_dump(mode="json", exclude_defaults=True) for item in items]
        for name, items in lists.items()
    }
