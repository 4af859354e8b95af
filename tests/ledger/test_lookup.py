from datetime import UTC, date, datetime

from hypothesis import given
from hypothesis import strategies as st

from feedgate.ledger.events import Decided, Judged
from feedgate.ledger.lookup import Lookup
from feedgate.ledger.records import Arrival, Author
from feedgate.ledger.state import FeedState, oldest_first

BY = Author(actor="system", at=datetime(2026, 1, 1, tzinfo=UTC))
STEPS = st.tuples(
    st.integers(0, 9), st.sampled_from("abc"), st.sampled_from(["passed", "failed", "withdrawn"])
)


def arrival(number):
    day = date(2026, 1, 1 + number * 7 % 4)
    period = str(day) if number % 3 else None
    return Arrival(
        id=str(number), origin=f"incoming/{number}", arrived_at=BY.at, data_date=day, period=period
    )


@given(st.lists(STEPS, max_size=20), st.integers(0, 20))
def test_a_lookup_that_follows_a_state_agrees_with_walking_it(steps, made_at):
    state, lookup = FeedState(feed="crm.orders").fork(), None
    for entry, (number, content, outcome) in enumerate(steps):
        lookup = Lookup(state) if entry == made_at else lookup
        if outcome != "withdrawn":
            state.apply(
                Judged(arrival=arrival(number), key="k", size=1, sha256=content, outcome=outcome), BY, entry
            )
            if lookup:
                lookup.add(str(number))
        elif str(number) in state.deliveries:
            state.apply(Decided(kind="withdrawn", ids=(str(number),)), BY, entry)
    lookup, live = lookup or Lookup(state), oldest_first(state.live())
    assert lookup.latest() == state.latest()
    for content in "abc":
        assert oldest_first(lookup.live_with(content)) == [d for d in live if d.sha256 == content]
    for each in map(arrival, range(10)):
        assert [*lookup.older_than(each)][::-1] == [d for d in live if d.arrival.age_order < each.age_order]
        same = [d for d in state.deliveries.values() if d.arrival.covers_same_as(each)]
        assert lookup.covering_same_as(each) == same
