"""Times the preview of a schema decision over 400 failed files, in a process that has not seen the store."""

import random
import statistics
import tempfile
import time

from feedgate.actions import accepting, effects, rule_preview
from feedgate.contracts.rules.model import Rule
from feedgate.settings import Settings
from tests.support.desk import FEED, STEWARD, Desk, s3_settings
from tests.support.environment import make_environment_safe
from tests.support.servers import seaweedfs_server

TARGET_SECONDS = 2
FILES, BROKEN, COLUMNS, ROWS = 400, 10, 20, 100
RULES = (
    Rule(name="New ids", kind="unique", columns=("order_id",), across_deliveries=True),
    Rule(name="Well formed", kind="pattern", columns=("order_id",), pattern="K[0-9]+"),
    Rule(name="Not tiny", kind="range", columns=("amount",), minimum="1", action="set_aside"),
)


def table(chance: random.Random, amount: str, first: int = 0) -> str:
    header = ["order_id", amount, *(f"measure_{number}" for number in range(COLUMNS - 2))]
    rows = (
        [f"K{first + row}", *(f"{chance.uniform(0, 500):.2f}" for _ in header[1:])] for row in range(ROWS)
    )
    return "".join(",".join(row) + "\n" for row in (header, *rows))


def measure(settings: Settings, one_by_one: bool, rules: tuple[Rule, ...] = ()) -> float:
    """Files that came one by one have a log entry each, which is the worst case."""
    desk, chance = Desk(settings), random.Random(1)
    desk.daily(1, table(chance, "amount"))
    desk.edit(rules=rules)
    for number in range(FILES):
        desk.land(
            f"crm_orders_20260102_{number}.csv",
            table(chance, "total_amount", ROWS * (number + 1)) + "K1,2" * (number < BROKEN),
        )
        if one_by_one:
            desk.ingest()
    desk.ingest()
    renamed = desk.state().held()[BROKEN]
    times = []
    for _ in range(3):
        rule_preview._known.clear()
        workspace, started = desk.again().workspace, time.perf_counter()
        proposal = accepting.propose(workspace, STEWARD, FEED, renamed.id)
        effect = effects.effect_of_contract(workspace, STEWARD, proposal.contract)
        times.append(time.perf_counter() - started)
        assert (len(effect.released), len(effect.still_failing)) == (FILES - BROKEN, BROKEN)
    return statistics.median(times)


def main() -> None:
    make_environment_safe()
    print(f"The effect on {FILES} failed files of {COLUMNS} columns; median of 3; target {TARGET_SECONDS} s")
    with tempfile.TemporaryDirectory() as folder, seaweedfs_server() as endpoint:
        for name, settings, one_by_one, rules in (
            ("folder, one burst", Settings(store=f"{folder}/plain"), False, ()),
            ("SeaweedFS, one burst", s3_settings(endpoint), False, ()),
            ("SeaweedFS, one by one", s3_settings(endpoint), True, ()),
            ("folder, three rules", Settings(store=f"{folder}/ruled"), False, RULES),
            ("SeaweedFS, three rules", s3_settings(endpoint), False, RULES),
        ):
            seconds = measure(settings, one_by_one, rules)
            print(f"{name:24}{seconds:6.2f} s  {'met' if seconds < TARGET_SECONDS else 'MISSED'}")


if __name__ == "__main__":
    main()
