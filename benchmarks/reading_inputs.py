"""Writes the reading benchmark's inputs. The same name always gives the same bytes."""

import gzip
import shutil
import sys
from pathlib import Path

NUMERIC = """
    i AS order_id,
    hash(i, 1) % 50000 AS customer,
    hash(i, 2) % 200 AS quantity,
    (hash(i, 3) % 1000000 / 100)::DECIMAL(12, 2) AS price,
    (hash(i, 4) % 180000000 / 1e6 - 90)::DECIMAL(12, 6) AS latitude,
    (hash(i, 5) % 360000000 / 1e6 - 180)::DECIMAL(12, 6) AS longitude,
    CASE WHEN i % 11 > 0 THEN (hash(i, 6) % 5000 / 100)::DECIMAL(8, 2) END AS tip,
    DATE '2020-01-01' + (hash(i, 7) % 2000)::INT AS ordered_on,
    TIMESTAMP '2024-01-01' + to_seconds((hash(i, 8) % 30000000)::BIGINT) AS seen_at,
    i % 3 = 0 AS paid,
    ['north', 'south', 'east', 'west'][1 + i % 4] AS region,
    hash(i, 9) % 1000000000 AS account,
    (hash(i, 10) % 100000000 / 1e4)::DECIMAL(12, 4) AS total"""
TEXT = """
    i AS id,
    md5(i::VARCHAR) AS token,
    'user' || hash(i, 1) % 100000000 || '@example.com' AS email,
    '{name} ' || md5((i + 1)::VARCHAR)[:10] AS name,
    hash(i, 2) % 900 || ' Long Street, ' || md5((i + 2)::VARCHAR)[:8] AS address,
    'https://example.com/p/' || md5((i + 3)::VARCHAR)[:12] AS url,
    ['north', 'south', 'east', 'west'][1 + i % 4] AS region,
    md5((i + 4)::VARCHAR) || ' note ' || i AS note"""
QUOTED = """
    i AS id,
    'Ticket ' || hash(i, 1) % 5000 AS subject,
    repeat('She said "call me, please", and left ' || md5(i::VARCHAR)[:8] || '.' || chr(10),
           5 + (hash(i, 2) % 30)::INT) || 'End ' || i AS body"""
FLOATS = ", ".join(f"hash(i, {n}) / 2 ** 64 * 200 - 100 AS x{n}" for n in range(8))
WIDE = ", ".join(
    (
        f"hash(i, {n}) % 100000",
        f"(hash(i, {n}) % 100000 / 100)::DECIMAL(8, 2)",
        f"'code' || hash(i, {n}) % 500",
    )[n % 3]
    + f" AS c{n}"
    for n in range(1000)
)
NUMERIC_ROWS = 2_200_000
TABLES = {
    "small": (NUMERIC, 100),
    "numeric": (NUMERIC, NUMERIC_ROWS),
    "numeric_tenfold": (NUMERIC, 10 * NUMERIC_ROWS),
    "text": (TEXT.format(name="Name"), 1_300_000),
    "accents": (TEXT.format(name="Zoë"), 1_300_000),
    "wide": (WIDE, 36_000),
    "quoted": (QUOTED, 255_000),
    "floats": (FLOATS, 1_680_000),
}
BAD_ROWS = 1_000_000


def ensure(folder: Path, name: str) -> Path:
    path = folder / (f"{name}.csv.gz" if name == "gzip" else f"{name}.csv")
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        _write(folder, name, unfinished)
        unfinished.rename(path)
    return path


def _write(folder: Path, name: str, path: Path) -> None:
    if name in TABLES:
        import duckdb

        columns, rows = TABLES[name]
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.sql(f"SELECT {columns} FROM range({rows}) AS t(i)").write_csv(str(path), header=True)
        return
    with (
        ensure(folder, "accents" if name == "western" else "numeric").open("rb") as source,
        path.open("wb") as out,
    ):
        if name == "gzip":
            with gzip.GzipFile("", "wb", 4, out, mtime=0) as packed:
                shutil.copyfileobj(source, packed)
        elif name == "western":
            out.writelines(line.decode().encode("cp1252") for line in source)
        elif name == "late_break":
            shutil.copyfileobj(source, out)
            out.write(b"-1,7,3,9.99,1.5,2.5,,2020-01-01,2024-01-01 00:00:00,true,east,closed,1.5\n")
        else:
            for number, line in enumerate(source):
                bad = number % 2 and 200_000 < number < 200_000 + 2 * BAD_ROWS
                out.write(line[:-1] + b",extra\n" if bad else line)


if __name__ == "__main__":
    print(ensure(Path(sys.argv[1]), sys.argv[2]))
