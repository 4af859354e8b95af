import json
import random
import subprocess

import boto3
import pytest

from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.dispatch_input import INPUT_LIMIT, dispatch_inputs, read_schema_json
from tests.mapping.support import BIN, document

LOCATION = "s3://schemas-by-reference/feeds/schemas/crm_orders_schema.json"


def wide(columns):
    names = (f"顧客 {random.Random(number).randbytes(12).hex()}" for number in range(columns))
    return document(*names, file_path="s3://bucket/processed/crm_orders.csv")


@pytest.mark.parametrize(
    ("width", "form"), [(3, "columns"), (1000, "packed_schema"), (4000, "schema_location")]
)
def test_a_document_of_any_size_fits_and_arrives_whole(width, form):
    schema = wide(width)
    inputs = dispatch_inputs(schema, "abc123", location=LOCATION)
    assert list(inputs) == ["source_system", "table_name", "schema_json", "s3_file_path"]
    assert sum(len(value.encode()) for value in inputs.values()) <= INPUT_LIMIT
    sent = json.loads(inputs["schema_json"])
    assert form in sent
    assert sent["correlation_id"] == "abc123"
    assert read_schema_json(inputs["schema_json"], {LOCATION: json.dumps(schema)}.get) == schema


def test_the_other_inputs_count_towards_the_limit():
    schema = wide(200) | {"file_path": "x" * 25_000}
    assert "packed_schema" in dispatch_inputs(schema, "a", location=LOCATION)["schema_json"]
    with pytest.raises(InvalidRequestError, match="65,535"):
        dispatch_inputs(schema | {"file_path": "x" * INPUT_LIMIT}, "a", location=LOCATION)


@pytest.mark.parametrize(
    ("sent", "message"),
    [({"packed_schema": "AAAA"}, "damaged"), ({"schema_location": "x", "feed": "a.b"}, "not that of a.b")],
)
def test_a_damaged_or_misdirected_input_is_refused(sent, message):
    with pytest.raises(InvalidRequestError, match=message):
        read_schema_json(json.dumps(sent), lambda _: '{"feed": "a_b.c"}')


def test_the_command_follows_a_reference_into_s3(moto_s3, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDGATE_S3__ENDPOINT_URL", moto_s3)
    s3 = boto3.client("s3", endpoint_url=moto_s3)
    s3.create_bucket(Bucket="schemas-by-reference")
    (tmp_path / "sent.json").write_text(dispatch_inputs(wide(4000), "a", location=LOCATION)["schema_json"])
    command = [BIN / "feedgate", "map", "sent.json", "--out", "project", "--json"]

    missing = subprocess.run(command, capture_output=True, text=True)
    assert (missing.returncode, missing.stdout) == (2, "")
    assert "does not exist" in missing.stderr

    s3.put_object(Bucket="schemas-by-reference", Key=LOCATION.split("/", 3)[3], Body=json.dumps(wide(2)))
    assert len(json.loads(subprocess.check_output(command))["column_mappings"]) == 2
