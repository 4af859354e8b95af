"""Exact round trips through a standard that can say only part of a contract.

An export is read back at once, and whatever did not survive goes into custom properties. So a new field of
`Contract` needs no work here, and nothing is written twice.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from feedgate.contracts.model import Contract
from feedgate.core.column_names import column_key
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.documents import Tree, validated
from feedgate.reading.limits import Limits
from feedgate.reading.options import DateOrder

WHAT = "The contract"
CUSTOM_PROPERTY = "feedgate"
_NESTED = ("read", "policy")  # Records of which a standard can hold a part.

Table = TypeVar("Table")


class Part(BaseModel):
    """A part of a standard's document. Fields that are not declared are reported as left out."""

    model_config = ConfigDict(
        extra="allow", alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _left_empty_is_unsaid(cls, fields: object) -> object:
        return {k: v for k, v in fields.items() if v is not None} if isinstance(fields, dict) else fields

    def unread(self, above: str = "") -> list[str]:
        said = (self.model_extra or {}).items()
        return [f"{above}{name}" for name, value in said if value is not False and value not in ("", [])]


@dataclass
class Said:
    """What a document says of a contract or of one column, in the fields of `Contract` or `Column`."""

    standard: Tree
    custom: Tree | None = None  # None in a document of another tool.
    left_out: list[str] = field(default_factory=list)


Reading = tuple[Said, list[Said]]


@dataclass(frozen=True)
class Standard:
    write: Callable[[Contract], Tree]
    read: Callable[[Tree, str | None], Reading]
    attach: Callable[[Tree, Tree, list[Tree]], None]  # Adds the contract's and each column's custom property.


def to_standard(contract: Contract, standard: Standard) -> Tree:
    whole, columns = _read_back(contract, standard)
    actual = contract.model_dump(mode="json")
    said = [column.standard for column in columns]
    assumed = _build({"feed": contract.feed} | whole.standard, said).model_dump(mode="json")
    custom_columns = []
    for column, guess, fields in zip(actual.pop("columns"), assumed["columns"], said, strict=True):
        # A key that followed from the name would change when someone edits the name.
        custom_columns.append(
            ({} if "key" in fields else {"key": column["key"]}) | _difference(column, guess)
        )
    custom: Tree = ({} if "feed" in whole.standard else {"feed": contract.feed}) | _difference(
        actual, assumed
    )
    if contract.rules:
        custom["rules"] = [rule.model_dump(mode="json", exclude_defaults=True) for rule in contract.rules]
    document = standard.write(contract)
    standard.attach(document, custom, custom_columns)
    return document


def from_standard(
    document: Tree, standard: Standard, feed: str | None, current: Contract | None
) -> tuple[Contract, tuple[str, ...]]:
    feed = feed or (current.feed if current else None)
    whole, columns = standard.read(document, feed)
    if len(columns) > Limits().columns:
        raise InvalidRequestError(f"{WHAT} has more columns than the limit of {Limits().columns:,}.")
    if whole.custom is None and current:
        _keep_what_is_unsaid(current, whole, columns)
    named = {"feed": feed} if feed else {}
    stored = _build(
        _overlay(whole.standard, whole.custom or {}) | named,
        [_overlay(column.standard, column.custom or {}) for column in columns],
    )
    # Where the standard's fields are not what an export of this would hold, someone has edited them.
    unedited, unedited_columns = _read_back(stored, standard)
    contract = _build(
        _with_edits(whole, unedited) | named,
        [_with_edits(*pair) for pair in zip(columns, unedited_columns, strict=True)],
    )
    return contract, tuple(_left_out(whole, columns))


def choose_table(tables: Sequence[tuple[str, Table]], feed: str | None, at: str) -> tuple[Table, list[str]]:
    """The only one of the named `tables`, or the feed's; and the others, as left out."""
    if not tables:
        raise InvalidRequestError(f"{WHAT} is not valid: {at}: it has no table.")
    wanted = {column_key(feed), column_key(feed.partition(".")[2])} if feed else set()
    for chosen, table in tables:
        if len(tables) == 1 or column_key(chosen) in wanted:
            return table, [f"{at}: the table {name}" for name, other in tables if other is not table]
    names = ", ".join(name for name, _ in tables)
    raise InvalidRequestError(f"{at} has several tables: {names}. Name a feed that ends in one of them.")


def feed_named(name: str, source: str = "") -> str | None:
    """`CRM.Order Items` gives `crm.order_items`. A name with no source of its own takes `source`."""
    parts = [column_key(part) for part in name.split(".", 1)]
    return ".".join([column_key(source) or "default", *parts][-2:]) if all(parts) else None


def date_order_of(pattern: str) -> DateOrder | None:
    """From a pattern such as `%d/%m/%Y` or `dd.MM.yyyy HH:mm`."""
    parts = {"%d": "d", "%-d": "d", "%m": "m", "%-m": "m", "%y": "y", "%Y": "y"}
    if "%" not in pattern:
        parts = {"d": "d", "DD": "d", "M": "m", "y": "y", "YY": "y"}
    found = sorted((pattern.find(mark), part) for mark, part in parts.items() if mark in pattern)
    orders: dict[str, DateOrder] = {"dmy": "dmy", "mdy": "mdy", "ymd": "ymd"}
    return orders.get("".join(part for _, part in found))


def _read_back(contract: Contract, standard: Standard) -> Reading:
    """What the standard's own fields say in an export of `contract`."""
    document = standard.write(contract)
    standard.attach(document, {}, [{} for _ in contract.columns])
    return standard.read(document, None)


def _build(whole: Tree, columns: list[Tree]) -> Contract:
    if not whole.get("feed"):
        raise InvalidRequestError(f"{WHAT} has no name that could be a feed's. Say which feed it is for.")
    taken = {str(column["key"]).casefold() for column in columns if "key" in column}
    keyed = []
    for column in columns:
        key = column_key(str(column["name"]))
        while key in taken:  # A renamed column may still hold this key.
            key += "_2"
        keyed.append({"key": key} | column)
    return validated(Contract, whole | {"columns": keyed}, WHAT)


def _keep_what_is_unsaid(current: Contract, whole: Said, columns: list[Said]) -> None:
    whole.standard = _overlay(current.model_dump(mode="json", exclude={"columns"}), whole.standard)
    for position, known in current.match([column.standard["name"] for column in columns]).items():
        said = columns[position].standard
        name = column_key(said["name"])
        aliases = [a for a in (*known.names, *said.get("aliases", ())) if column_key(a) != name]
        kept = {"key": known.key, "aliases": list(dict.fromkeys(aliases))}
        columns[position].standard = known.model_dump(mode="json") | said | kept


def _with_edits(said: Said, unedited: Said) -> Tree:
    return _overlay(said.standard, _still_true(said.custom or {}, said.standard, unedited.standard))


def _still_true(custom: Tree, standard: Tree, unedited: Tree) -> Tree:
    kept = {}
    for name, value in custom.items():
        if name in _NESTED and isinstance(value, dict):
            kept[name] = _still_true(value, standard.get(name, {}), unedited.get(name, {}))
        elif standard.get(name) == unedited.get(name):
            kept[name] = value
    return kept


def _difference(actual: Tree, assumed: Tree) -> Tree:
    return {
        name: _difference(value, assumed[name]) if name in _NESTED else value
        for name, value in actual.items()
        if value != assumed[name]
    }


def _overlay(below: Tree, above: Tree) -> Tree:
    both = {name for name in below.keys() & above.keys() if type(below[name]) is type(above[name]) is dict}
    return below | above | {name: below[name] | above[name] for name in both}


def _left_out(whole: Said, columns: list[Said]) -> Iterator[str]:
    yield from whole.left_out
    names: dict[str, list[str]] = defaultdict(list)
    for column in columns:
        for thing in column.left_out:
            names[thing].append(column.standard["name"])
    for thing, owners in names.items():
        yield f"{thing}, of the column{'s' if len(owners) > 1 else ''} {', '.join(owners)}"
