"""dlt's side of the loads benchmark. It runs in dlt's own environment, and imports nothing of Feedgate."""

import sys

import dlt


def main(kind, setup, source, target, folder, *tables):
    backend, file_format = setup.split("+")
    target = target.replace("@", ":unused@")  # dlt wants a password even where the server does not.
    pipeline = dlt.pipeline(
        "bench", folder, destination=dlt.destinations.postgres(target), dataset_name="public"
    )
    if kind == "database":
        from dlt.sources.sql_database import sql_database

        options = {"conn": source, "return_type": "arrow_stream"} if backend == "connectorx" else None
        address = source.replace("postgresql:", "postgresql+psycopg2:")
        data = sql_database(
            address, table_names=list(tables), backend=backend, backend_kwargs=options, chunk_size=100_000
        ).parallelize()
    else:
        from dlt.sources.filesystem import filesystem, read_csv_duckdb

        reader = read_csv_duckdb(chunk_size=100_000, use_pyarrow=True)
        data = (filesystem(source, file_glob="*.csv") | reader).with_name(tables[0])
    pipeline.run(data, write_disposition="replace", loader_file_format=file_format)


if __name__ == "__main__":
    main(*sys.argv[1:])
