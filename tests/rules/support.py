import io

from pyarrow import parquet

from feedgate.contracts.rules.model import Rule
from feedgate.store.layout import set_aside_key
from tests.support.desk import FEED

HEADER = "id,email,amount\n"
POSITIVE = Rule(name="Positive", kind="range", columns=("amount",), minimum="0")
NEW_IDS = Rule(name="New ids", kind="unique", columns=("id",), across_deliveries=True)


def orders(*rows, header=HEADER):
    """Each row is an id and an amount."""
    return header + "".join(f"{number},p{number}@example.com,{amount}\n" for number, amount in rows)


def ruled(desk, *rules):
    desk.daily(1, orders((1, 10), (2, 20)))
    desk.edit(rules=rules)


def aside(desk, delivery):
    blob = desk.store.read(set_aside_key(FEED, delivery.id))
    rows = parquet.read_table(io.BytesIO(blob.data)).to_pylist() if blob else []
    return [(row["_line"], row["_rules"], row["id"]) for row in rows]


def ids(desk):
    return [row[0] for row in desk.clean("id")]
