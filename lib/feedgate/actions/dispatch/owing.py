"""Which dispatches a log entry owes."""

from collections.abc import Iterable

from feedgate.actions.dispatch.records import Order, dispatch_id, message_for
from feedgate.contracts.model import Contract
from feedgate.core.column_names import column_key
from feedgate.ledger.events import Entry, Judged
from feedgate.ledger.records import Message, Version
from feedgate.ledger.state import FeedState
from feedgate.settings import Settings


def dispatches_owed(
    settings: Settings, before: FeedState, entry: Entry, after: FeedState
) -> Iterable[Message]:
    """Owed whether or not this process knows GitHub: only the sender can tell, as Airflow may know it."""
    choice, by = after.contract.policy.dispatch, entry.by
    if choice == "never":
        return ()
    owed: dict[str, Message] = {}

    def owe(version: Version, order: Order) -> None:
        message_id = id_of_cause(version, order.delivery_id)
        order = order.but(knew_github=settings.github.repo is not None)
        owed.setdefault(message_id, message_for(message_id, after.feed, by.at, order))

    for version in after.versions[len(before.versions) :]:
        number = version.contract.version
        if changes_schema(after, number):
            is_new = number == 1 or not after.version(number - 1).contract.columns
            order = Order(
                reason="changed_schema", version=number, delivery_id=version.delivery_id, by=by.actor
            )
            owe(version, order.but(reason="new_schema") if is_new else order)
    for event in entry.events if choice == "every_file" else ():
        if (
            isinstance(event, Judged)
            and event.outcome == "passed"
            and (passed_under := event.contract_version)
        ):
            order = Order(reason="file", version=passed_under, delivery_id=event.arrival.id, by=by.actor)
            owe(after.version(passed_under), order)
    return owed.values()


def id_of_cause(version: Version, delivery_id: str | None) -> str:
    """A change and the file that brought it have the same id, and so one dispatch between them."""
    contract = version.contract
    return dispatch_id(contract.feed, delivery_id, f"{contract.version} {version.by.at.timestamp()}")


def changes_schema(state: FeedState, number: int) -> bool:
    schema = _schema(state.version(number).contract)
    return bool(schema) and (number == 1 or schema != _schema(state.version(number - 1).contract))


def schema_version(state: FeedState, number: int) -> Version | None:
    """The version that brought the schema which version `number` has."""
    return next((state.version(n) for n in range(number, 0, -1) if changes_schema(state, n)), None)


def _schema(contract: Contract) -> set[object]:
    return {
        (c.key, column_key(c.name), frozenset(map(column_key, c.names)), c.type, c.zoned, c.required)
        for c in contract.columns
    }
