"""A feed's agreement. The ledger stores these records: a new field needs a default."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Literal, Self

from pydantic import model_validator

from feedgate.contracts.rules.model import MOST_RULES, Rule
from feedgate.contracts.watching import Deadline, Recipients
from feedgate.core.column_names import column_key, match_names
from feedgate.core.load_settings import LoadMode
from feedgate.core.record import Record
from feedgate.reading.options import ColumnType, DateOrder, DecimalMark, ExpectedColumn, ReadOptions


class Column(Record):
    key: str  # Its name in clean files. It never changes, so files of all versions read as one table.
    name: str
    aliases: tuple[str, ...] = ()
    type: ColumnType = "unknown"
    zoned: bool | None = None  # Whether its timestamps have offsets. None until a file shows it.
    currency: str | None = None  # The symbol beside its numbers, which clean files do not keep.
    required: bool = True  # The file must have the column; its cells may still be empty.
    required_from: date | None = None  # Files for earlier days may lack it.
    sensitive: bool = False
    description: str = ""
    semantic_type: str = "text"
    null_words: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


class Policy(Record):
    on_new_column: Literal["accept", "hold"] = "accept"
    on_wider_type: Literal["accept", "hold"] = "accept"
    on_empty_file: Literal["hold", "accept"] = "hold"
    on_resend: Literal["ask", "replace", "add"] = "ask"
    on_unusual: Literal["flag", "hold", "ignore"] = "flag"
    files_are: Literal["increments", "snapshots"] = "increments"
    wait_behind_failed: bool = False
    paused: bool = False
    dispatch: Literal["on_change", "every_file", "never"] = "on_change"
    second_approval: bool = False  # Of a breaking change, a change to the rules, or unmasking a column.


class FeedTable(Record):
    """Where a feed's rows are loaded. With no target, nowhere."""

    target: str = ""
    table: str = ""
    mode: LoadMode = "append"
    key: tuple[str, ...] = ()  # Column keys, for a merge.


class Contract(Record):
    feed: str
    version: int = 1
    status: Literal["draft", "confirmed", "retired"] = "draft"
    description: str = ""
    owner: str = ""
    contact: str = ""  # The partner's e-mail address.
    patterns: tuple[str, ...] = ()  # Globs over paths below incoming/, which go before the feed in the name.
    read: ReadOptions = ReadOptions()
    policy: Policy = Policy()
    load: FeedTable = FeedTable()
    deadline: Deadline | None = None
    alerts: Recipients = Recipients()
    columns: tuple[Column, ...] = ()
    rules: tuple[Rule, ...] = ()

    @model_validator(mode="after")
    def _columns_are_distinct(self) -> Self:
        if not all(column.key and column_key(column.name) for column in self.columns):
            raise ValueError("every column needs a name")
        for kind, names in (
            ("key", [column.key.casefold() for column in self.columns]),
            ("name", [column_key(column.name) for column in self.columns]),
        ):
            if repeated := [name for name, times in Counter(names).items() if times > 1]:
                raise ValueError(f"two columns have the {kind} {repeated[0]}")
        return self

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        if len(self.rules) > MOST_RULES:
            raise ValueError(f"it has more rules than the limit of {MOST_RULES}")
        keys, names = self.column_names, Counter(rule.name.casefold() for rule in self.rules)
        for rule in self.rules:
            if names[rule.name.casefold()] > 1:
                raise ValueError(f"two rules have the name {rule.name}")
            if lacking := [key for key in rule.columns if key not in keys]:
                raise ValueError(
                    f"the rule “{rule.name}” needs the column {lacking[0]}; change that rule first"
                )
        return self

    @property
    def column_names(self) -> dict[str, str]:
        """By key."""
        return {column.key: column.name for column in self.columns}

    def column(self, key: str) -> Column:
        return next(column for column in self.columns if column.key == key)

    def match(self, written: Sequence[str]) -> dict[int, Column]:
        """The contract's column for each position of a header that has one."""
        by_key = {column.key: column for column in self.columns}
        pairs = match_names(written, {column.key: column.names for column in self.columns})
        return {position: by_key[key] for position, key in pairs.items()}

    def expected(self) -> tuple[ExpectedColumn, ...]:
        return tuple(
            ExpectedColumn(c.key, c.names, c.type, c.null_words, c.date_order, c.decimal_mark)
            for c in self.columns
        )
