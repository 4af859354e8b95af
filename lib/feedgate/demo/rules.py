"""The sample feeds' rules, the few rows that break them, and the circuit breaker that this opens."""

from feedgate.actions import breakers
from feedgate.contracts.rules.model import Rule
from feedgate.core.actor import SYSTEM
from feedgate.demo.tables import Row
from feedgate.intake.workspace import Workspace
from feedgate.monitoring.breakers import Breaker, Check

RULES = {
    "shop.orders": (
        Rule(name="Order ids are unique", kind="unique", columns=("order_id",)),
        Rule(name="No negative amounts", kind="range", columns=("amount",), minimum="0", action="set_aside"),
        Rule(
            name="Known status",
            kind="allowed_values",
            columns=("status",),
            values=("paid", "shipped", "cancelled"),
            action="warn",
        ),
        Rule(
            name="Known customer",
            kind="reference",
            columns=("customer_id",),
            feed="crm.customers",
            feed_columns=("customer_id",),
            tolerance=1,
            tolerance_in="percent",
            action="set_aside",
        ),
    ),
    "ads.campaigns": (
        Rule(
            name="Clicks need impressions",
            kind="comparison",
            columns=("clicks", "impressions"),
            operator="<=",
        ),
        Rule(name="Spend is filled in", kind="not_null", columns=("spend",), tolerance=1),
        Rule(name="Most campaigns are there", kind="row_count", minimum="20"),
    ),
}


def spoil(feed: str, days_ago: int, rows: list[Row]) -> None:
    match feed, days_ago:
        case "shop.orders", 4 | 12 | 19:
            for row in rows[5 :: 30 + 4 * days_ago]:
                row["amount"] = f"-{row['amount']}"
            for row in rows[5::41] if days_ago == 4 else rows[:1]:
                row["customer_id"] = "000999"
        case "shop.orders", 7 | 8:
            for row in rows[3 :: 10 * days_ago]:
                row["status"] = "returned"
        case "ads.campaigns", 3:  # Two columns swapped, in a part of the file.
            for row in rows[4:12:2]:
                row["clicks"], row["impressions"] = row["impressions"], row["clicks"]
        case "ads.campaigns", 10:
            rows[2]["spend"] = ""


def open_breaker(workspace: Workspace) -> None:
    """Makes the check of the example DAG's task, and records it as that does. There is no run to take up again."""
    feed, now = "shop.orders", workspace.now()
    breaker = Breaker(
        dag_id="feedgate_breaker_example",
        task_id="feed_is_sound",
        run_id="sample",
        check=Check(kind="feed", feed=feed),
        blocks=("build_report",),
        finding=breakers.check_feed(workspace, SYSTEM, feed),
        since=now,
        checked_at=now,
        stopped_run=False,
    )
    breakers.report(workspace, SYSTEM, breaker)
