"""Real dbt over what is exported and generated. One project holds every case, as dbt is slow to start."""

import pytest

from feedgate.contracts.model import Column, Contract
from feedgate.core.column_names import column_key
from feedgate.mapping.formats import export_contract
from feedgate.mapping.generating import generate
from feedgate.mapping.targets import read_target
from tests.mapping.support import AWKWARD_NAMES, dbt, document, warehouse, write_clean

ROW = tuple(map(str, range(len(AWKWARD_NAMES))))
KEYS = [column_key(name) for name in AWKWARD_NAMES]
CONTRACT = Contract(
    feed="export.select",
    description="{{ 1 / 0 }}",
    columns=tuple(Column(key=name, name=name, type="string", description=name) for name in AWKWARD_NAMES),
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    clean = project / "it's {a} [clean] {{ folder }}"
    write_clean(clean / "1.parquet", **{key: [cell] for key, cell in zip(KEYS, ROW, strict=True)})
    with warehouse(project) as connection:
        names = ", ".join(
            f"""'{n}' as "{name.replace('"', '""')}" """ for n, name in enumerate(AWKWARD_NAMES)
        )
        connection.execute(f"create schema old; create table old.orders as select {names}")

    ours = document(*((name, {"null_count": 0, "semantic_type": "identifier"}) for name in AWKWARD_NAMES))
    ours["clean_location"] = str(clean)
    old_columns = [{"name": name, "dtype": "object"} for name in AWKWARD_NAMES]
    files = {
        **generate(ours).files,
        **generate(
            ours | {"table_name": "売上"}, target=read_target(export_contract(CONTRACT, "odcs"))
        ).files,
        **generate({"source_system": "old", "table_name": "orders", "columns": old_columns}).files,
        "models/exported.yml": export_contract(CONTRACT, "dbt", clean_location=str(clean)),
        "models/from_export.sql": "select * from {{ source('export', 'select') }}",
    }
    for path, text in files.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text, encoding="utf-8")
    manifest = dbt(project, "build")
    with warehouse(project) as connection:
        yield manifest, connection


@pytest.mark.parametrize("model", ["stg_crm__orders", "stg_crm__売上", "stg_old__orders", "from_export"])
def test_every_value_arrives_whatever_its_column_is_called(built, model):
    assert built[1].execute(f'from "{model}"').fetchall() == [ROW]


def test_a_targets_names_are_kept_exactly(built):
    assert [name for name, *_ in built[1].execute('from "stg_crm__売上"').description] == AWKWARD_NAMES


def test_dbt_reads_names_and_descriptions_as_they_were_written(built):
    source = built[0]["sources"]["source.feeds.export.select"]
    assert source["description"] == CONTRACT.description
    columns = source["columns"].values()
    assert [column["name"] for column in columns] == AWKWARD_NAMES
    assert [column["description"] for column in columns] == AWKWARD_NAMES
    assert [column["config"]["meta"]["name_in_file"] for column in columns] == AWKWARD_NAMES


def test_the_suggested_tests_are_run(built):
    tested = [
        node for node in built[0]["nodes"].values() if node.get("attached_node", "").endswith("crm__orders")
    ]
    assert len(tested) == len(AWKWARD_NAMES)
