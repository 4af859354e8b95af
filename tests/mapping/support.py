"""What the mapping tests share: awkward names, schema documents, clean files and real dbt."""

import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from feedgate.core.column_names import column_key
from feedgate.mapping.formats import parse_contract, read_contract

AWKWARD_NAMES = [
    "{{ 7 * 6 }}",
    "{% if open",
    "{# half }} {column}",
    'size 5" or `6`',
    "it's; -- here /*",
    "back\\slash\\",
    "two\nlines\u2028\x85",
    "no",
    "null",
    "1:30",
    "010",
    "a: b # c",
    "select",
    "../up",
    "$(date) $HOME",
    "Größe (€)",
    "顧客 名",
]
BIN = Path(sys.executable).parent


def document(*columns, table="orders", **fields):
    """A schema document of ours. A column is a name, or a name and its other fields."""
    described = [(column, {}) if isinstance(column, str) else column for column in columns]
    return {
        "source_system": "crm",
        "table_name": table,
        "feed": f"crm.{table}",
        "contract_version": 1,
        "row_count": 2,
        "clean_location": f"s3://bucket/clean/crm.{table}",
        "columns": [
            {"name": name, "key": column_key(name), "type": "string"} | more for name, more in described
        ],
    } | fields


def write_clean(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def dbt(project, *arguments):
    """Runs dbt in a project, and returns its manifest."""
    result = subprocess.run(
        [BIN / "dbt", "--no-send-anonymous-usage-stats", "--no-use-colors", "--warn-error", *arguments],
        cwd=project,
        env=os.environ | {"DO_NOT_TRACK": "1", "DBT_PROFILES_DIR": str(project)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads((project / "target/manifest.json").read_text())


def warehouse(project):
    return duckdb.connect(project / "warehouse.duckdb", config={"autoinstall_known_extensions": False})


def imported(text, **options):
    return read_contract(parse_contract(text), **options)


def import_contract(text, **options):
    return imported(text, **options).contract
