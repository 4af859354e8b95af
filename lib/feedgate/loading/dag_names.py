"""The names of the loads' DAGs and assets. Teams schedule on the assets, so those never change."""

from feedgate.loading.records import Stage

LOAD_ALL_DAG = "feedgate_load_all"
START_ASSET = "feedgate.loads.start"
FEEDS_DUE_ASSET = "feedgate.loads.feeds_due"


def stage_dag(table: str | None, stage: Stage) -> str:
    """None: the chain that all feeds share, because DAG files cannot wait for the store to name them."""
    return f"feedgate_load.{table}.{stage}" if table else f"feedgate_load_feeds.{stage}"


def stage_asset(table: str | None, stage: Stage) -> str:
    if table and stage == "publish":
        return table_asset(table)
    return f"feedgate.loads.{f'tables.{table}' if table else 'feeds'}.{stage}"


def table_asset(load: str) -> str:
    return f"feedgate.table.{load}"


def feed_asset(feed: str) -> str:
    return f"feedgate.feed.{feed}"
