import json
from datetime import date
from importlib.resources import files

import frictionless
import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from feedgate.contracts.model import Column, Contract, Policy
from feedgate.core.column_names import column_key
from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.formats import export_contract, standard
from feedgate.reading.options import ReadOptions
from tests.mapping.support import AWKWARD_NAMES, import_contract, imported

IMPORTABLE = ["feedgate", "odcs", "frictionless"]
ORDERS = Contract(
    feed="crm.order_items",
    version=3,
    status="confirmed",
    description="Order lines.\nOne row each.",
    owner="Sales operations",
    contact="data@partner.example",
    patterns=("crm/*.csv",),
    read=ReadOptions(delimiter=";", null_words=("NULL",), decimal_mark=","),
    policy=Policy(files_are="snapshots", on_new_column="hold"),
    columns=(
        Column(key="id", name="Order No", aliases=("ID",), type="integer", semantic_type="identifier"),
        Column(key="price", name="Price", type="decimal", null_words=("free",)),
        Column(key="weight", name="Weight", type="float", required=False),
        Column(key="day", name="Day", type="date", date_order="dmy", required_from=date(2026, 1, 1)),
        Column(key="e_mail", name="E-mail", type="string", sensitive=True, description="The buyer's."),
        Column(key="at", name="At", type="timestamp"),
        Column(key="note", name="Note"),
    ),
)
AWKWARD = Contract(
    feed="東京.売上", columns=tuple(Column(key=column_key(name), name=name) for name in AWKWARD_NAMES)
)

texts = st.text(max_size=6)
words = st.lists(texts, max_size=2).map(tuple)
marks = st.sampled_from([None, ".", ","])
names = st.text(min_size=1, max_size=6).filter(column_key)
columns = st.builds(
    Column,
    key=names,
    name=names,
    aliases=words,
    null_words=words,
    description=texts,
    **dict.fromkeys(["type", "required", "required_from", "sensitive", "date_order", "decimal_mark"], ...),
)
contracts = st.builds(
    Contract,
    feed=st.sampled_from(["crm.orders", "default.größen", "a.b_c"]),
    version=st.integers(1, 10**6),
    status=...,
    description=texts,
    owner=texts,
    contact=texts,
    read=st.builds(ReadOptions, null_words=words, decimal_mark=marks, delimiter=st.none() | texts),
    policy=st.builds(Policy, on_new_column=..., paused=...),
    columns=st.lists(
        columns, max_size=3, unique_by=(lambda c: c.key.casefold(), lambda c: column_key(c.name))
    ).map(tuple),
)


def edited(format, change):
    document = yaml.safe_load(export_contract(ORDERS, format))
    change(document, document["fields"] if format == "frictionless" else document["schema"][0]["properties"])
    return import_contract(json.dumps(document))


@pytest.mark.parametrize("format", IMPORTABLE)
@pytest.mark.parametrize("contract", [ORDERS, AWKWARD, Contract(feed="a.b")])
def test_an_export_comes_back_whole_with_nothing_left_out(contract, format):
    found = imported(export_contract(contract, format, clean_location="s3://bucket/clean/x"))
    assert (found.contract, found.format, found.left_out) == (contract, format, ())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(contracts)
def test_any_contract_round_trips(contract):
    for format in IMPORTABLE:
        assert import_contract(export_contract(contract, format)) == contract


@pytest.mark.parametrize("format", IMPORTABLE)
def test_fields_added_to_the_contract_later_round_trip(format, monkeypatch):
    class LaterColumn(Column):
        unit: str | None = "kg"

    class Later(Contract):
        limits: dict[str, int] = {"rows": 1}
        columns: tuple[LaterColumn, ...] = ()

    monkeypatch.setattr(standard, "Contract", Later)
    monkeypatch.setattr("feedgate.mapping.formats.Contract", Later)
    contract = Later(feed="a.b", limits={"bytes": 2}, columns=(LaterColumn(key="a", name="A", unit=None),))
    assert import_contract(export_contract(contract, format)) == contract


@pytest.mark.parametrize(
    ("contract", "location"), [(ORDERS, "s3://bucket/my files"), (AWKWARD, "/data/clean")]
)
def test_the_odcs_export_meets_the_standards_schema(contract, location):
    schema = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_text())
    document = yaml.safe_load(export_contract(contract, "odcs", clean_location=location))
    jsonschema.validate(document, schema, format_checker=jsonschema.FormatChecker())
    properties = document["schema"][0]["properties"]
    assert [item["name"] for item in properties] == [column.name for column in contract.columns]
    assert not any("required" in item for item in properties)


@pytest.mark.parametrize("contract", [ORDERS, AWKWARD])
def test_frictionless_accepts_the_table_schema(contract):
    report = frictionless.Schema.validate_descriptor(json.loads(export_contract(contract, "frictionless")))
    assert report.flatten(["note"]) == []


@pytest.mark.parametrize(("price", "errors"), [("2,50", []), ("free", []), ("", []), ("x", [["type-error"]])])
def test_frictionless_judges_a_partners_file_by_the_export(price, errors):
    schema = frictionless.Schema.from_descriptor(json.loads(export_contract(ORDERS, "frictionless")))
    rows = [["Price", "Order No", "Day"], [price, "7", "NULL"]]
    assert frictionless.Resource(data=rows, schema=schema).validate().flatten(["type"]) == errors


@pytest.mark.parametrize(("format", "type_field"), [("odcs", "logicalType"), ("frictionless", "type")])
def test_edits_to_the_standards_own_fields_win(format, type_field):
    def change(document, fields):
        fields[1]["name"] = "Unit price"
        fields[2][type_field] = "string"
        fields[5][type_field] = "date"
        del fields[4]["description"], fields[6]
        fields.append({"name": "Price", type_field: "boolean"})

    id, price, weight, day, mail, at, _ = ORDERS.columns
    added = Column(key="price_2", name="Price", type="boolean", required=format == "odcs")
    kept = (id, price.but(name="Unit price"), weight.but(type="string"), day, mail.but(description=""))
    assert edited(format, change) == ORDERS.but(columns=(*kept, at.but(type="date"), added))


def test_edits_to_the_head_of_a_document_win():
    odcs = edited("odcs", lambda document, _: document.update(status="retired", team={"name": "Finance"}))
    assert odcs == ORDERS.but(status="retired", owner="Finance")
    table = edited("frictionless", lambda document, _: document.update(fieldsMatch="subset"))
    assert table.policy == ORDERS.policy.but(on_new_column="accept")
    assert all(column.required for column in table.columns)


FOREIGN_ODCS = """
apiVersion: v3.0.2
kind: DataContract
id: 53581432-6c55
version: 1.10
status: active
domain: Shop
team: [{username: finance, role: Owner}, {username: support}]
slaProperties: [{property: latency, value: 4}]
schema:
  - name: customers
  - name: Payments
    description: Settled payments.
    properties:
      - {name: Reference, physicalName: txn_ref, logicalType: string, required: true, unique: false}
      - {name: 2024, logicalType: number, physicalType: double, required: true}
      - name: Paid
        logicalType: date
        physicalType: timestamp
        logicalTypeOptions: {format: "dd.MM.yyyy HH:mm"}
      - {name: Card, logicalType: object, classification: Confidential}
"""


def test_an_odcs_contract_of_another_tool_is_imported_and_the_rest_is_listed():
    found = imported(FOREIGN_ODCS, feed="shop.payments")
    assert found.contract == Contract(
        feed="shop.payments",
        status="confirmed",
        description="Settled payments.",
        owner="finance",
        columns=(
            Column(key="reference", name="Reference", aliases=("txn_ref",), type="string"),
            Column(key="2024", name="2024", type="float"),
            Column(key="paid", name="Paid", type="timestamp", date_order="dmy"),
            Column(key="card", name="Card", type="string", sensitive=True),
        ),
    )
    assert found.left_out == (
        "schema: the table customers",
        "slaProperties",
        "team: support",
        "id",
        "required (no empty cells), of the columns Reference, 2024",
        "logicalType object (read as string), of the column Card",
    )


def test_a_frictionless_package_is_imported_and_the_rest_is_listed():
    fields = [
        {"name": "Day", "type": "date", "format": "%m/%d/%Y", "title": "Day of sale"},
        {"name": "Sum", "type": "number", "decimalChar": ",", "constraints": {"minimum": 0}},
        {"name": "Where", "type": "geopoint"},
    ]
    schema = {"fields": fields, "missingValues": ["", "-"], "primaryKey": ["Day"]}
    resource = {"name": "daily-sales", "dialect": {"delimiter": ";"}, "schema": schema}
    found = imported("\ufeff" + json.dumps({"name": "shop", "resources": [resource]}, indent="\t"))
    assert found.contract == Contract(
        feed="shop.daily_sales",
        read=ReadOptions(delimiter=";", null_words=("-",)),
        columns=(
            Column(key="day", name="Day", type="date", date_order="mdy", description="Day of sale"),
            Column(key="sum", name="Sum", type="decimal", decimal_mark=","),
            Column(key="where", name="Where", type="string"),
        ),
    )
    assert found.left_out == (
        "primaryKey",
        "constraints.minimum, of the column Sum",
        "type geopoint (read as string), of the column Where",
    )


def test_another_tools_document_changes_only_what_it_speaks_of():
    text = json.dumps({"fields": [{"name": "Order No", "type": "string"}, {"name": "E-mail"}]})
    columns = (ORDERS.column("id").but(type="string"), ORDERS.column("e_mail"))
    assert imported(text, current=ORDERS).contract == ORDERS.but(columns=columns)


def test_names_and_null_words_written_without_quotes_stay_text():
    text = "feedgate_contract: 1\nfeed: a.b\ncolumns:\n- {key: 010, name: 1.50, null_words: [NULL, -1, ~]}"
    assert import_contract(text).columns == (Column(key="010", name="1.50", null_words=("NULL", "-1", "~")),)


def test_a_field_that_is_left_empty_or_looks_like_a_number_is_no_error():
    text = """
        apiVersion: v3.0.2
        kind: DataContract
        id: 12345
        team:
        schema:
          - name: orders
            properties:
              - {name: a, description: null, required: null}
              - {name: b, description: 2024}
    """
    assert [column.description for column in import_contract(text).columns] == ["", "2024"]


def test_yaml_is_read_as_version_1_2_has_it():
    text = """
        feedgate_contract: 1
        feed: a.b
        owner: no
        description: 1:30
        patterns: [crm/orders_?.csv, s3://drop/x]
        read: {header_line: 010}
        columns:
          - &day {key: a, name: a, type: date, required: no}
          - {<<: *day, key: b, name: b}
    """
    day = Column(key="a", name="a", type="date", required=False)
    assert import_contract(text) == Contract(
        feed="a.b",
        owner="no",
        description="1:30",
        patterns=("crm/orders_?.csv", "s3://drop/x"),
        read=ReadOptions(header_line=10),
        columns=(day, day.but(key="b", name="b")),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "named fields"),
        ("a,b\n1,2", "named fields"),
        ("a: [", "not valid YAML at line 1"),
        ("a: 1\na: 2", "duplicate key"),
        pytest.param("a: " + "[" * 200_000, "maximum nesting depth", id="deep"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)),
            "aliases repeat too much",
            id="aliases",
        ),
        ("a: &a [*a]", "aliases repeat too much"),
        *((f"a: !!{tag} ''", "does not fit its tag") for tag in ("timestamp", "bool", "int")),
        ("a: 2026-13-45", "could not be read"),
        ("a: !!python/object/apply:print [1]", "not valid YAML"),
        ('{"fields": [}', "not valid JSON at line 1"),
        ("version: 2\nsources: []", "not a contract"),
        ("feedgate_contract: 2", "feedgate_contract is 2"),
        ("feedgate_contract: 1\nfeed: a.b\npolicy: {pasued: true}", "policy.pasued"),
        ("feedgate_contract: 1\nfeed: a.b\nread: {delimitter: x}", "read.delimitter"),
        ("fields: [{name: a}]", "Say which feed"),
        ("name: a.b\nfields: [{name: a, type: money}]", "fields.0.type"),
        ("name: a.b\nfields: [{type: string}]", "fields.0.name"),
        ("name: a.b\nfields: [{name: a b}, {name: A_B}]", "two columns"),
        ("name: a.b\nfields: []\nfeedgate: {policy: 3}", "policy"),
        ("name: a\nschema: schema.json", "schema: "),
        ("apiVersion: v2.2.0\nkind: DataContract", "apiVersion"),
        (FOREIGN_ODCS, "several tables: customers, Payments"),
    ],
)
def test_bad_input_is_refused_with_its_field(text, message):
    with pytest.raises(InvalidRequestError, match=message):
        import_contract(text)
