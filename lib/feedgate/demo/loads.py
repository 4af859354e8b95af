"""The sample's loads: two feeds and a small SQLite database, into the embedded warehouse."""

import random
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from feedgate.actions import contracts
from feedgate.actions.load_runs import run_loads
from feedgate.contracts.model import FeedTable
from feedgate.core.actor import Actor
from feedgate.core.load_settings import EMBEDDED_TARGET, LoadSettings, SourceSettings, TableSettings
from feedgate.intake.workspace import Workspace
from feedgate.loading import catalog

_FEED_TABLES = {
    "shop.orders": FeedTable(target=EMBEDDED_TARGET, table="orders", mode="merge", key=("order_id",)),
    "crm.customers": FeedTable(target=EMBEDDED_TARGET, table="customers", mode="replace"),
}
_PRODUCTS = TableSettings(
    source="sample_erp",
    query="SELECT * FROM products WHERE status <> {{ params.left_out | literal }}",
    params={"left_out": "draft"},
    table="products",
    chunk_rows=1_000,
    rules=({"name": "Each product is listed once", "kind": "unique", "columns": ["sku"]},),
)


def load_sample(workspace: Workspace, steward: Actor) -> None:
    settings = workspace.settings
    if EMBEDDED_TARGET in settings.loads.targets:  # It is someone's real warehouse.
        return
    loads, home = LoadSettings(), catalog.home(settings)
    home.mkdir(parents=True, exist_ok=True)
    if find_spec("sqlalchemy"):
        _make_source(path := home / "sample_erp.sqlite")
        source = SourceSettings(url=f"sqlite:///{path}")
        loads = LoadSettings(sources={_PRODUCTS.source: source}, tables={"sample_products": _PRODUCTS})
    sample = catalog.SampleLoads(store=catalog.store_identity(settings), loads=loads)
    catalog.sample_file(settings).write_text(sample.model_dump_json())
    for feed, table in _FEED_TABLES.items():
        contract = workspace.ledger.state(feed).contract.but(load=table)
        contracts.save_contract(workspace, steward, contract, "The analysts asked for a table")
    run_loads(workspace, steward, [*_FEED_TABLES, *loads.tables])


def _make_source(path: Path) -> None:
    chance = random.Random(0)
    products = (
        (
            f"K-{1000 + number}",
            f"{chance.choice(('Oak', 'Steel', 'Linen', 'Cork'))} {chance.choice(('shelf', 'lamp', 'tray', 'stool'))}",
            chance.randrange(499, 24_999),
            chance.choices(("active", "retired", "draft"), (8, 1, 1))[0],
        )
        for number in range(4_000)
    )
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as source, source:
        source.execute("CREATE TABLE products (sku TEXT, name TEXT, price_cents INTEGER, status TEXT)")
        source.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", products)
