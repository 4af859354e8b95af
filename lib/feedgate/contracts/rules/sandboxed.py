"""The program that `sandbox` starts: a request on each line in, and a reply on each line out.

Two guards stand one behind the other. A query's syntax tree may only select from the views that it is given.
The database may open only those views' files, and its settings are locked.
"""

import json
import math
import signal
import sys
from collections.abc import Iterator
from typing import Any

import duckdb

_SELECTING = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_HARMLESS_TABLE_FUNCTIONS = ("range", "generate_series", "unnest")
_ONLY_SELECT = "It must be one query that only reads: a SELECT, with or without WITH."


class Refused(Exception):
    pass


def answer(request: dict[str, Any]) -> dict[str, Any]:
    with locked_database(request) as database:
        try:
            _check(database, request["sql"], set(request["views"]))
            result = database.sql(_bare(request["sql"]))
        except Refused as error:
            return {"refusal": str(error)}
        except duckdb.Error as error:  # No row has been read yet, so the message quotes none.
            return {"refusal": " ".join(str(error).partition("\n\n")[0].split())[:400]}
        try:
            if "_row" not in result.columns:
                return {"count": result.aggregate("count(*)").fetchall()[0][0], "rows": None}
            numbers = result.project("coalesce(CAST(_row AS BIGINT), -1) AS _row").distinct()
            [(rows,)] = numbers.aggregate("coalesce(list(_row), [])").fetchall()
            return {"count": len(rows), "rows": rows}
        except (duckdb.OutOfMemoryException, MemoryError):
            return {"error": ""}
        except duckdb.Error as error:
            kind = type(error).__name__.removesuffix("Exception")
            return {"error": f"The query failed on a value ({kind} error). TRY_CAST or TRY may get past it."}


def locked_database(request: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "memory_limit": f"{request['megabytes']}MB",
            "threads": 2,
        }
    )
    database.execute("SET enable_progress_bar = false")
    database.execute(f"SET TimeZone = {_text(request['timezone'])}")
    database.execute(f"SET allowed_paths = [{', '.join(map(_text, request['paths']))}]")
    database.execute("SET enable_external_access = false")
    for name, query in request["views"].items():
        database.execute(f"CREATE VIEW {name} AS {query}")
    database.execute("SET lock_configuration = true")
    return database


def _check(database: duckdb.DuckDBPyConnection, sql: str, tables: set[str]) -> None:
    [(serialized,)] = database.execute(f"SELECT json_serialize_sql({_text(sql)})").fetchall()
    tree = json.loads(serialized)
    if tree["error"] and tree["error_type"] == "parser":
        raise Refused(f"The query cannot be read: {tree['error_message']}.")
    if tree["error"] or len(tree["statements"]) != 1:
        raise Refused(_ONLY_SELECT)
    nodes = list(_nodes(tree))
    tables |= {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", ())}
    for node in nodes:
        kind = str(node.get("type"))
        if kind == "SHOW_REF" or (kind.endswith("_NODE") and kind not in _SELECTING):
            raise Refused(_ONLY_SELECT)
        if (
            kind == "TABLE_FUNCTION"
            and node["function"].get("function_name") not in _HARMLESS_TABLE_FUNCTIONS
        ):
            name = node["function"].get("function_name")
            raise Refused(f"It may read only the tables data and earlier, and so cannot use {name}.")
        if kind == "BASE_TABLE" and (node["schema_name"] or node["table_name"].lower() not in tables):
            raise Refused(f"It may read only the tables data and earlier, and not {node['table_name']}.")


def _bare(sql: str) -> str:
    """Without a closing semicolon or comment, so that it can stand inside another query."""
    data = sql.encode()
    starts = [start for start, _ in duckdb.tokenize(sql)]
    return data[: next((at for at in starts if data[at : at + 1] == b";"), None)].decode() + "\n"


def _nodes(tree: object) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            yield item
            waiting += item.values()
        elif isinstance(item, list):
            waiting += item


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def main() -> None:
    print("ready", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        signal.alarm(math.ceil(request["seconds"]) + 10)  # Ends this process even if its parent has died.
        reply = answer(request)
        signal.alarm(0)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
