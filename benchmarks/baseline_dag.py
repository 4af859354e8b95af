"""The one-file DAG that Feedgate replaces: find the newest file, profile it, prepare a dispatch, move it.

Every choice favours it. It imports nothing before a task needs it, uses plain boto3 in place of Airflow's hook,
reads no variable, and leaves out the call to GitHub. It works under `baseline/` in Feedgate's store.
"""

import io
import json
import os
from pathlib import Path

from airflow.sdk import dag, task

ROOT = f"{os.environ['FEEDGATE_STORE']}/baseline/"


class Folder:
    def waiting(self):
        return [(path.stat().st_mtime, path.name) for path in Path(ROOT, "incoming").glob("*.csv")]

    def read(self, key):
        return Path(ROOT, key).read_bytes()

    def write(self, key, data):
        Path(ROOT, key).parent.mkdir(exist_ok=True)
        Path(ROOT, key).write_bytes(data)

    def move(self, key, to):
        Path(ROOT, to).parent.mkdir(exist_ok=True)
        Path(ROOT, key).rename(Path(ROOT, to))


class Bucket:
    def __init__(self):
        import boto3

        self.s3 = boto3.client("s3", endpoint_url=os.environ["FEEDGATE_S3__ENDPOINT_URL"])
        self.name, _, self.prefix = ROOT.removeprefix("s3://").partition("/")

    def waiting(self):
        listed = self.s3.list_objects_v2(Bucket=self.name, Prefix=self.prefix + "incoming/")["Contents"]
        return [(item["LastModified"], item["Key"].rpartition("/")[2]) for item in listed]

    def read(self, key):
        return self.s3.get_object(Bucket=self.name, Key=self.prefix + key)["Body"].read()

    def write(self, key, data):
        self.s3.put_object(Bucket=self.name, Key=self.prefix + key, Body=data)

    def move(self, key, to):
        self.s3.copy_object(
            Bucket=self.name, Key=self.prefix + to, CopySource=f"{self.name}/{self.prefix}{key}"
        )
        self.s3.delete_object(Bucket=self.name, Key=self.prefix + key)


Store = Bucket if ROOT.startswith("s3://") else Folder


@task
def find(dag_run=None):
    return dag_run.conf.get("file") or max(Store().waiting())[1]


@task
def profile(name):
    import pandas as pd

    store, (source, table, *_) = Store(), name.split("_")
    frame = pd.read_csv(io.BytesIO(store.read(f"incoming/{name}")))
    columns = [
        {
            "name": title,
            "dtype": str(column.dtype),
            "null_count": int(column.isna().sum()),
            "unique_count": column.nunique(),
            "sample_values": column.dropna().head(3).tolist(),
        }
        for title, column in frame.items()
    ]
    schema = {"source_system": source, "table_name": table, "filename": name, "columns": columns}
    store.write(f"schemas/{source}_{table}_schema.json", json.dumps(schema).encode())
    return schema


@task
def dispatch(schema):
    return len(json.dumps({"ref": "main", "inputs": {"schema_json": json.dumps(schema)}}))


@task
def move(name):
    Store().move(f"incoming/{name}", f"processed/{name}")


def one_file():
    name = find()
    dispatch(profile(name)) >> move(name)


# Two runs at once would find the same file, so they take turns.
dag("baseline", schedule=None, max_active_runs=1)(one_file)()
# Its ceiling, were something else to hand each run a file: runs overlap, and a feed's files lose their order.
dag("baseline_overlapped", schedule=None, max_active_runs=6, max_active_tasks=6)(one_file)()
