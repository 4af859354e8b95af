"""Rules, and what came of them. The ledger stores these records: a new field needs a default."""

import re
from decimal import Decimal
from typing import Literal, Self

from pydantic import ConfigDict, Field, model_validator

from feedgate.core.feed_names import check_feed_name
from feedgate.core.record import Record

Kind = Literal[
    "not_null",
    "unique",
    "range",
    "allowed_values",
    "pattern",
    "length",
    "row_count",
    "freshness",
    "reference",
    "comparison",
    "sql",
]
Action = Literal["warn", "set_aside", "hold"]
Operator = Literal["<", "<=", "=", "<>", ">=", ">"]
# `tolerated`: some rows fail, but no more than the tolerance. Only `breached` sets off the rule's action.
RuleOutcome = Literal["passed", "tolerated", "breached", "not_run"]

RULE_FAILED = "rule_failed"
WHOLE_FILE: tuple[Kind, ...] = ("row_count", "freshness")
MAY_IGNORE_CASE: tuple[Kind, ...] = ("unique", "allowed_values", "pattern", "reference")
MOST_RULES = 200
LINES_KEPT = 5
_MANY = 32
# For each kind: the fewest and the most columns, the fields of which it needs one, and those that it may have.
_SHAPES: dict[Kind, tuple[int, int, tuple[str, ...], tuple[str, ...]]] = {
    "not_null": (1, _MANY, (), ()),
    "unique": (1, _MANY, (), ("across_deliveries", "ignore_case")),
    "range": (1, 1, ("minimum", "maximum"), ()),
    "allowed_values": (1, 1, ("values",), ("ignore_case",)),
    "pattern": (1, 1, ("pattern",), ("ignore_case",)),
    "length": (1, 1, ("minimum", "maximum"), ()),
    "row_count": (0, 0, ("minimum", "maximum"), ()),
    "freshness": (1, 1, ("hours",), ()),
    "reference": (1, _MANY, ("feed",), ("feed_columns", "ignore_case")),
    "comparison": (2, 2, ("operator",), ()),
    "sql": (0, _MANY, ("sql",), ()),
}
_PARAMETERS = {name for _, _, needed, optional in _SHAPES.values() for name in (*needed, *optional)}


class Rule(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=120)
    kind: Kind
    columns: tuple[str, ...] = ()  # Keys, so a rule follows its column through renames.
    minimum: str = ""  # Bounds count as inside. Text, so that decimals and dates stay exact.
    maximum: str = ""
    values: tuple[str, ...] = Field(default=(), max_length=10_000)
    pattern: str = Field(default="", max_length=2_000)
    across_deliveries: bool = False
    ignore_case: bool = False
    hours: float = Field(default=0, ge=0, le=1_000_000)
    feed: str = ""
    feed_columns: tuple[str, ...] = ()
    operator: Operator | None = None
    sql: str = Field(default="", max_length=20_000)
    tolerance: float = Field(default=0, ge=0)
    tolerance_in: Literal["rows", "percent"] = "rows"
    action: Action = "hold"

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        fewest, most, needed, optional = _SHAPES[self.kind]
        if not fewest <= len(set(self.columns)) == len(self.columns) <= most:
            count = fewest if fewest == most else f"{fewest} to {most}"
            raise ValueError(f"a rule of this kind takes {count} different column{'s' * (most != 1)}")
        if needed and not any(getattr(self, name) for name in needed):
            raise ValueError(f"a rule of this kind needs its {' or '.join(needed)}")
        if strays := sorted(name for name in _PARAMETERS - {*needed, *optional} if getattr(self, name)):
            raise ValueError(f"a rule of this kind has no {strays[0]}")
        if self.name != self.name.strip() or not self.name.isprintable():
            raise ValueError("its name must be one line, with no space at either end")
        if "\0" in "".join((*self.values, *self.columns, *self.feed_columns, self.pattern, self.sql)):
            raise ValueError("it cannot hold a NUL character")
        if self.kind in ("length", "row_count"):
            bounds = [bound for bound in (self.minimum, self.maximum) if bound]
            if not all(re.fullmatch(r"[0-9]{1,18}", bound) for bound in bounds):
                raise ValueError("its bounds must be whole numbers, written with digits only")
            if int(bounds[0]) > int(bounds[-1]):
                raise ValueError("its minimum is above its maximum")
        if self.kind == "reference":
            if len(self.feed_columns) != len(self.columns):
                raise ValueError("it needs one column of the other feed for each of its own")
            check_feed_name(self.feed)
        if self.kind in WHOLE_FILE and self.action == "set_aside":
            raise ValueError("it is about the whole file, so it has no rows to set aside")
        if self.kind == "freshness" and self.tolerance:
            raise ValueError("its hours are its tolerance")
        if self.tolerance_in == "percent" and self.tolerance >= 100:
            raise ValueError("a tolerance of 100% would let everything through")
        return self

    @property
    def looks_back(self) -> bool:
        """Whether it needs the rows of the feed's other deliveries."""
        return self.across_deliveries or self._mentions("earlier")

    @property
    def looks_around(self) -> bool:
        """Whether it needs the rows of any other file."""
        return self.looks_back or self.kind == "reference"

    @property
    def stands_alone(self) -> bool:
        """Whether the same file always gives the same result."""
        return not (self.looks_around or self.kind == "sql")

    def uses(self, key: str) -> bool:
        return key in self.columns or self._mentions(key)

    def tolerates(self, failed: int, of: int) -> bool:
        allowed = Decimal(str(self.tolerance))
        return failed <= (allowed * of / 100 if self.tolerance_in == "percent" else allowed)

    def outcome(self, failed: int, of: int) -> RuleOutcome:
        return "passed" if not failed else "tolerated" if self.tolerates(failed, of) else "breached"

    @property
    def finding_every_row(self) -> "Rule":
        """The same test, for a result that has all of its failing rows and not only the first."""
        return self.but(action="set_aside", tolerance=0)

    def _mentions(self, word: str) -> bool:
        return bool(self.sql and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", self.sql, re.IGNORECASE))


class Tally(Record):
    rule: str
    outcome: RuleOutcome
    failed: int = 0  # Rows. For a row count, how many too few or too many; for freshness, 1.


class RuleResult(Tally):
    """Counts and positions only. It never holds a cell, so it may leave the store."""

    action: Action
    checked: int  # The rows read.
    note: str = ""  # Why it could not run, or what is wrong with the file as a whole.
    rows: str = (
        ""  # Failing rows, as `positions.pack` gives them: all that are set aside, else the first few.
    )
    lines: tuple[int, ...] = ()  # The file's own lines for the first of those.

    @property
    def sets_aside(self) -> bool:
        return self.outcome == "breached" and self.action == "set_aside"

    @property
    def tally(self) -> Tally:
        return Tally(rule=self.rule, outcome=self.outcome, failed=self.failed)


def waiver_of(rule: str) -> str:
    """What stands in a delivery's `waived` once it has been let through in spite of a rule."""
    return f"{RULE_FAILED}:{rule}"
