"""A feed's accepted schema for outside readers. It has counts and shapes, never a cell."""

from typing import Any

from feedgate.contracts.diff import Side
from feedgate.contracts.model import Column, Contract
from feedgate.core.column_names import column_key
from feedgate.core.errors import InvalidRequestError
from feedgate.reading.options import ColumnType
from feedgate.reading.profile import ColumnProfile, Profile

_PANDAS_NAMES: dict[ColumnType, str] = {
    "integer": "int64",
    "decimal": "float64",
    "float": "float64",
    "boolean": "bool",
    "date": "datetime64[ns]",
    "timestamp": "datetime64[ns]",
}
_TYPE_OF_PANDAS_NAME: dict[str, ColumnType] = {
    "int": "integer",
    "float": "decimal",
    "bool": "boolean",
    "datetime": "timestamp",
}


def schema_document(
    contract: Contract, profile: Profile, *, delivery_id: str, file_path: str, clean_location: str
) -> dict[str, Any]:
    """The contract's columns, with the figures of the delivery that `profile` describes."""
    source, table = contract.feed.split(".")
    present = {column.key for column in contract.match([c.name for c in profile.columns]).values()}
    side = Side.of_contract(contract, profile)
    return {
        "source_system": source,
        "table_name": table,
        "filename": file_path.rpartition("/")[2],
        "file_path": file_path,
        "row_count": profile.row_count,
        "feed": contract.feed,
        "contract_version": contract.version,
        "delivery_id": delivery_id,
        "clean_location": clean_location,
        "files_are": contract.policy.files_are,
        "columns": [
            _column(
                column, found, found.null_count if column.key in present else side.row_count, side.row_count
            )
            for column, found in zip(side.agreed, side.columns, strict=True)
        ],
    }


def side_of_document(document: Any) -> Side:
    """Also takes the documents of the one-file DAG, whose sample values are left behind."""
    try:
        columns = tuple(
            ColumnProfile(
                str(column["name"]).strip(),
                column_key(str(column["name"])),
                column.get("type") or _type_of(column["dtype"]),
                str(column.get("semantic_type", "text")),
                null_count=int(column.get("null_count", 0)),
                unique_count=int(column.get("unique_count", 0)),
            )
            for column in document["columns"]
        )
        return Side(columns, int(document.get("row_count", 0)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InvalidRequestError(
            "This is not a schema document: it needs columns with name and dtype."
        ) from error


def _type_of(dtype: str) -> ColumnType:
    return next(
        (kind for name, kind in _TYPE_OF_PANDAS_NAME.items() if dtype.lower().startswith(name)), "string"
    )


def _column(column: Column, found: ColumnProfile, nulls: int, rows: int) -> dict[str, Any]:
    return {
        "name": column.name,
        "dtype": _PANDAS_NAMES.get(column.type, "object"),
        "null_count": nulls,
        "null_percentage": round(100 * nulls / rows, 2) if rows else 0.0,
        "unique_count": found.unique_count,
        "sample_values": [shape for shape, _ in found.shapes[:5]],
        "semantic_type": column.semantic_type,
        "key": column.key,
        "type": column.type,
        "aliases": list(column.aliases),
        "required": column.required,
        "required_from": column.required_from and column.required_from.isoformat(),
        "sensitive": column.sensitive,
        "description": column.description,
    }
