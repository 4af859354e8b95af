from datetime import UTC, datetime, timedelta

import pytest

from feedgate.actions import breakers, feeds, overview
from feedgate.actions.tick import tick
from feedgate.core.actor import SYSTEM
from feedgate.demo.deliveries import DAYS, files_of_day
from feedgate.demo.fill import fill
from feedgate.ledger.format import read_label
from tests.support.dashboard import APP, words_on
from tests.support.desk import STEWARD
from tests.support.faults import Death, FaultyStore, end_leases, with_store


def test_the_sample_store_has_each_mishap_and_every_page_draws_it(desk, draw):
    tick(desk.workspace, SYSTEM)  # An earlier start, without --demo.
    with pytest.raises(Death):  # A first start that is cut off.
        fill(with_store(desk, FaultyStore(desk.store, 150, "dies after")).workspace)
    end_leases(desk)
    assert fill(desk.workspace)
    assert (
        sum(
            bool(d.duplicate_of)
            for s in desk.workspace.index.states().values()
            for d in s.deliveries.values()
        )
        == 1
    )
    assert read_label(desk.store).sample
    causes = {(group.feed, group.cause.code) for group in overview.failure_groups(desk.workspace, STEWARD)}
    assert causes >= {
        ("shop.orders", "column_renamed"),
        ("till.sales", "cut_off"),
        ("carrier.shipments", "resend"),
        ("ads.campaigns", "rule_failed"),
    }
    assert any(delivery.duplicate_of for delivery in desk.state("warehouse.stock").deliveries.values())
    assert feeds.lookalikes(desk.workspace, STEWARD) == {"help.tikets": "help.tickets"}
    assert desk.keys("incoming/") == []
    assert len(desk.keys("set_aside/shop.orders/")) == 3
    [(breaker, _)] = breakers.open_breakers(desk.workspace, STEWARD)
    assert (breaker.finding.outcome, breaker.blocks) == ("breach", ("build_report",))
    for page in sorted((APP.parent / "pages").glob("*.py")):
        app = draw(page.stem)
        assert "Sample data" in words_on(app)
        assert "A fault in Feedgate" not in words_on(app)
    assert not fill(desk.workspace)


def test_a_store_with_other_data_is_left_alone(desk):
    desk.put("reports/theirs.csv", "a\n1\n")
    assert not fill(desk.workspace)
    assert desk.keys("") == ["reports/theirs.csv"]


@pytest.mark.parametrize("hour", [0, 12])
def test_no_sample_file_lands_in_the_future(hour):
    now = datetime(2026, 3, 29, hour, 1, tzinfo=UTC)
    times = [file.lands_at for ago in (0, DAYS - 1) for file in files_of_day(now, ago)]
    assert now - timedelta(days=DAYS) < min(times) < max(times) <= now
