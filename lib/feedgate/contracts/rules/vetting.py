"""Finds what is wrong with a rule before any file meets it."""

from collections.abc import Sequence

from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import is_masked
from feedgate.contracts.rules.conditions import quoted
from feedgate.contracts.rules.engine import Surroundings, run_rules
from feedgate.contracts.rules.model import Rule
from feedgate.core.database import connect_offline
from feedgate.core.errors import InvalidRequestError

_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "decimal": "DECIMAL(18, 4)", "float": "DOUBLE"}


def vet(contract: Contract, rules: Sequence[Rule]) -> None:
    """Runs them on a table with the contract's columns and no rows. A reference has nothing to get wrong there."""
    if masked := next(filter(is_masked, rules), None):
        raise InvalidRequestError(
            f"The rule “{masked.name}” is masked, as in a viewer's export. Start from a steward's export."
        )
    if not (rules := [rule for rule in rules if rule.kind != "reference"]):
        return
    typed = [column for column in contract.columns if column.type != "unknown"]
    columns = [f"NULL::{_TYPES.get(column.type, column.type)} AS {quoted(column.key)}" for column in typed]
    with connect_offline() as database:
        rows = database.sql(f"SELECT {', '.join(['0 AS _row', *columns])} LIMIT 0")
        around = Surroundings(
            optional=contract.column_names, names=contract.column_names, may_quote_rule=True
        )
        for result in run_rules(rules, rows, around):
            if result.outcome == "not_run":
                raise InvalidRequestError(f"The rule “{result.rule}” cannot run. {result.note}")
