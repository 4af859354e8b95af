"""An in-memory DuckDB that never downloads an extension."""

from pathlib import Path

import duckdb


def connect_offline(spill_folder: Path | str = "") -> duckdb.DuckDBPyConnection:
    """Without `spill_folder` it writes nothing to disk."""
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": str(spill_folder),
        }
    )
