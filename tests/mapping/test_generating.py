import json

import pytest
import yaml

from feedgate.contracts.model import Column, Contract
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.formats import export_contract
from feedgate.mapping.generating import generate
from feedgate.mapping.targets import read_target
from tests.mapping.support import document

MAPPING = "mappings/crm/orders_mapping.json"
SQL = "models/staging/crm/stg_crm__orders.sql"
YAML = "models/staging/crm/stg_crm__orders.yml"
TARGET = """
models:
  - name: orders
    columns:
      - {name: order_id, data_type: bigint, description: The order.}
      - {name: quantity, data_type: "numeric(10, 2)"}
      - {name: customer_name}
      - {name: shipped_on, data_type: date}
"""


def run(files, schema, **options):
    generated = generate(schema, existing=files.get, **options)
    files.update(generated.files)
    return generated


def pairs(generated):
    return [(entry.source_column, entry.target_column) for entry in generated.mapping.column_mappings]


def selected(files):
    return [line.strip(" ,") for line in files[SQL].splitlines() if line.startswith("    ")]


def edit_mapping(files, change):
    mapping = json.loads(files[MAPPING])
    change(mapping["column_mappings"])
    files[MAPPING] = json.dumps(mapping)


def old_document(*names):
    columns = [{"name": name, "dtype": "int64", "sample_values": ["Anna Secret"]} for name in names]
    return {"source_system": "crm", "table_name": "orders", "row_count": 1, "columns": columns}


def test_a_document_with_only_the_old_fields_gets_clean_distinct_names():
    generated = generate(old_document("VendorID", "Vendor ID", " Año ", 2024, "???", "x" * 70, "x" * 71))
    names = ["vendor_id", "vendor_id_2", "ano", "col_2024", "unnamed", "x" * 63, "x" * 58 + "_2"]
    assert [target for _, target in pairs(generated)] == names
    first = json.loads(generated.files[MAPPING])["column_mappings"][0]
    assert (first["source_column"], first["type"], first["confidence"]) == ("VendorID", "integer", 1)
    assert "Secret" not in "".join(generated.files.values())


def test_a_partners_rename_changes_no_name_in_the_model():
    renamed = document(("Supplier", {"key": "vendorid", "aliases": ["VendorID"]}))
    assert pairs(generate(renamed)) == pairs(generate(document("VendorID"))) == [("vendorid", "vendor_id")]


def test_sources_and_tables_stay_inside_the_folder_and_apart():
    paths = [set(generate(document("a", table=name)).files) for name in ("../../x", "x", "x/", "'}}", "..")]
    assert len(set.union(*paths)) == 4 * len(paths) + 2
    assert not any(".." in path or path.count("/") > 3 for path in set.union(*paths))


def test_an_existing_project_keeps_its_settings_and_its_models_folder():
    files = generate(document("a"), existing={"dbt_project.yml": "model-paths: [sql]"}.get).files
    assert {path.split("/")[0] for path in files} == {"mappings", "sql"}


def test_columns_are_mapped_onto_a_dbt_model_and_the_rest_is_listed():
    files = {}
    schema = document("Order ID", ("Qty", {"type": "integer"}), "Cust Name", "Fax")
    generated = run(files, schema, target=read_target(TARGET))
    assert selected(files) == [
        "cast(order_id as bigint) as order_id",
        "cast(qty as numeric(10, 2)) as quantity",
        "cust_name as customer_name",
        "cast(null as date) as shipped_on",
    ]
    assert generated.mapping.unmatched_source_columns == ["fax"]
    assert generated.mapping.unmatched_target_columns == ["shipped_on"]
    assert "may fail or lose detail" in generated.notes[0]
    assert generate(schema, existing=files.get).files.items() <= files.items()  # It remembers the target.


@pytest.mark.parametrize("format", ["feedgate", "odcs", "frictionless"])
def test_a_contract_in_the_repository_is_the_target_and_aliases_count(format):
    contract = Contract(feed="a.b", columns=(Column(key="buyer", name="Buyer", aliases=("Kunde",)),))
    files = {"mappings/crm/orders_target.yml": export_contract(contract, format)}
    assert pairs(run(files, document("Ort", ("Client", {"aliases": ["Kunde"]})))) == [("client", "buyer")]


def test_one_of_several_models_must_be_chosen():
    text = TARGET + "  - {name: other, columns: [{name: a}]}"
    assert read_target(text, "other").name == "other"
    with pytest.raises(InvalidRequestError, match="--model: orders, other"):
        read_target(text)


def test_edits_to_the_mapping_reach_the_model_and_outlast_new_columns():
    files = {}
    run(files, document("a", "b", "c"))

    def change(entries):
        entries[0].update(target_column="d", transformation="upper({column})", reviewed=True)
        entries[1] = {"target_column": "one", "transformation": "1"}

    edit_mapping(files, change)
    for _ in range(2):
        run(files, document(("a", {"type": "date"}), "b", "c", "d"))
        assert selected(files) == ["upper(a) as d", "1 as one", "c", "d as d_2"]
        first = json.loads(files[MAPPING])["column_mappings"][0]
        assert (first["type"], first["reviewed"]) == ("date", True)


def test_a_persons_match_goes_before_a_suggested_one():
    files = {}
    run(files, document("Order ID", "Fax"), target=read_target(TARGET))
    edit_mapping(files, lambda entries: entries.append({"source_column": "fax", "target_column": "quantity"}))
    generated = run(files, document("Order ID", "Fax", "Quantity"))
    assert pairs(generated) == [("order_id", "order_id"), ("fax", "quantity")]
    assert generated.mapping.unmatched_source_columns == ["quantity"]


def test_an_edit_is_set_aside_when_its_column_goes():
    files = {}
    run(files, document("a", "b", "c"))
    edit_mapping(files, lambda entries: entries[1].update(transformation="trim({column})"))
    generated = run(files, document("a"))
    assert selected(files) == ["a"]
    assert [entry.transformation for entry in generated.mapping.set_aside] == ["trim({column})"]


def test_edits_carry_over_from_the_old_document_to_ours():
    files = {}
    run(files, old_document("Order Date"))
    edit_mapping(files, lambda entries: entries[0].update(target_column="placed_on"))
    assert pairs(run(files, document("Order Date"))) == [("order_date", "placed_on")]


def test_edits_to_the_sql_and_the_yaml_are_merged_with_new_columns():
    files = {}
    run(files, document("a", "gone", "b"))
    files[SQL] = "{{ config(tags='x') }}\n" + files[SQL].replace(", b", ", lower(b) as b") + "where a <> ''\n"
    files[YAML] = "# Ours.\n" + files[YAML].replace(
        '"“b” in the partner\'s file."', "Mine.  # Why.\n        data_tests: [unique]"
    )
    generated = run(files, document("a", "b", "no"))
    assert generated.notes == ()
    assert selected(files) == ["a", "lower(b) as b", "{{ adapter.quote('no') }}"]
    assert files[SQL].startswith("{{ config")
    assert files[SQL].endswith("where a <> ''\n")
    assert "# Ours." in files[YAML]
    assert "# Why." in files[YAML]
    columns = yaml.safe_load(files[YAML])["models"][0]["columns"]
    assert [column["name"] for column in columns] == ["a", "b", "no"]
    assert columns[1] == {"name": "b", "description": "Mine.", "data_tests": ["unique"]}


def test_a_clash_in_the_sql_keeps_the_edit_and_says_so():
    files = {}
    run(files, document("a", "b"))
    files[SQL] = files[SQL].replace(", b", ", lower(b) as b")
    edit_mapping(files, lambda entries: entries[1].update(target_column="c"))
    notes = run(files, document("a", "b")).notes
    assert selected(files) == ["a", "lower(b) as b"]
    assert "The edits were kept" in notes[0]
    assert notes[1].endswith("does not name: c.")


@pytest.mark.parametrize("generated_first", [True, False])
def test_a_model_that_a_person_has_written_is_left_alone(generated_first):
    files = generate(document("a", "b")).files if generated_first else {}
    files[SQL] = written = "with raw as (select * from raw.orders)\nselect a, b from raw\n"
    notes = run(files, document("a", "b", "c")).notes
    assert files[SQL] == written
    assert notes[-1].endswith("does not name: c.")


def test_a_late_dispatch_of_an_older_version_changes_nothing():
    files = generate(document("a", "b", contract_version=2)).files
    assert generate(document("a"), existing=files.get).files == {}


def test_a_test_that_a_file_has_disproved_does_not_come_back():
    files, tests = {}, []
    for distinct in (50, 49, 50):
        column = ("id", {"semantic_type": "identifier", "null_count": 0, "unique_count": distinct})
        tests.append(run(files, document(column, row_count=50)).mapping.column_mappings[0].tests)
    assert tests == [["not_null", "unique"], ["not_null"], ["not_null"]]


def test_no_test_is_suggested_that_older_files_would_fail():
    key = {"semantic_type": "identifier", "null_count": 0, "unique_count": 50}
    columns = [("id", key), ("added", key | {"required_from": "2026-01-01"})]
    files = generate(document(*columns, row_count=50, files_are="snapshots")).files
    mapping = run(files, document(*columns, ("later", key), row_count=50)).mapping
    assert [entry.tests for entry in mapping.column_mappings] == [["not_null"], [], []]


@pytest.mark.parametrize(
    ("schema", "files", "message"),
    [
        ({"columns": []}, {}, "source_system"),
        (document("a", "A"), {}, "two have the name a"),
        (document(("a", {"type": "money"})), {}, "columns.0.type"),
        (document("a"), {MAPPING: "{"}, "orders_mapping.json is not valid JSON"),
        (document("a"), {MAPPING: '{"column_mappings": [{"target_column": "a"}]}'}, "needs a source_column"),
        (document("a"), {"mappings/crm/orders_target.yml": TARGET}, "No column is mapped"),
        (document("a"), {"dbt_project.yml": "model-paths: [../x]"}, "inside the project"),
    ],
)
def test_bad_input_is_refused_with_its_cause(schema, files, message):
    with pytest.raises(InvalidRequestError, match=message):
        generate(schema, existing=files.get)
