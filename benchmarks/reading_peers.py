"""The peers of `feedgate inspect`. Each prints its answers as JSON: `reading_peers.py PEER FILE CASE`."""

import json
import sys
from typing import Any


def with_pandas(path: str, case: str) -> dict[str, Any]:
    import pandas as pd

    frame = pd.read_csv(
        path,
        encoding="cp1252" if case == "western" else "utf-8",
        on_bad_lines="skip" if case == "bad_rows" else "error",
        low_memory=case != "late_break",  # Else it mixes numbers and text in the column, and counts both.
    )
    counts = zip(frame.isna().sum(), frame.nunique(), strict=True)
    return {"row_count": len(frame), "columns": [{"null_count": n, "unique_count": u} for n, u in counts]}


def with_duckdb(path: str, case: str) -> dict[str, Any]:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    extra = {"western": ", encoding = 'latin-1'", "bad_rows": ", ignore_errors = true"}.get(case, "")
    # COLUMNS(*) keeps it to one query, so that the file's types are found only once.
    figures = "count(*), count(COLUMNS(*)), count(DISTINCT COLUMNS(*)), min(COLUMNS(*)), max(COLUMNS(*))"
    query = f"SELECT {figures} FROM read_csv(?, sample_size = -1{extra})"
    rows, *values = connection.execute(query.replace("?", "'" + path.replace("'", "''") + "'")).fetchall()[0]
    width = len(values) // 4
    columns = [
        {"null_count": rows - filled, "unique_count": distinct, "min": low, "max": high}
        for filled, distinct, low, high in (values[n::width] for n in range(width))
    ]
    return {"row_count": rows, "columns": columns}


if __name__ == "__main__":
    peer, file, name = sys.argv[1:]
    print(json.dumps({"pandas": with_pandas, "duckdb": with_duckdb}[peer](file, name), default=str))
