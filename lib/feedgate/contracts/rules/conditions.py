"""Rules as SQL. Whatever a steward typed gets in only as a quoted name or a checked literal."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Literal

from feedgate.contracts.rules.model import Rule

Family = Literal["number", "moment", "time", "boolean", "text", "empty"]
NO_TYPE = '"NULL"'  # DuckDB's name for the type of a column that has never had a value.
_NUMBER = re.compile(r"[+-]?([0-9]{1,38}(\.[0-9]{0,38})?|\.[0-9]{1,38})")
_FIXED_STEP = re.compile(r"([A-Za-z0-9 _/:@-]|\\[d.]|\[(?:0-9|A-Z|a-z)+\])(?:\{([1-9][0-9]?)\})?")
_WORD = r"\pL\pM\pN\w"
_TRUTHS = {"true": "true", "yes": "true", "false": "false", "no": "false"}
_HOW_TO_WRITE = {
    "number": "numbers: write them like 1234.5",
    "moment": "dates: write them like 2026-01-31, or 2026-01-31 09:30",
    "time": "times of day: write them like 09:30",
    "boolean": "yes or no: write one of those",
}


class CannotRun(Exception):
    """Its message says why, and quotes neither a cell nor the rule. Its `detail` may quote the rule."""

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail or message


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def text(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


@dataclass(frozen=True, slots=True)
class Field:
    key: str
    type: str  # DuckDB's name for it.
    name: str  # For messages.

    @property
    def sql(self) -> str:
        return quoted(self.key)

    @property
    def as_text(self) -> str:
        return f"CAST({self.sql} AS VARCHAR)"

    def folded(self, ignore_case: bool, table: str = "") -> str:
        return f"lower({table}{self.sql})" if ignore_case and self.type == "VARCHAR" else table + self.sql

    @property
    def comparable(self) -> str:
        """DuckDB compares nanoseconds only with their own type."""
        return f"CAST({self.sql} AS {self.type.removesuffix('_NS')})" if "STAMP" in self.type else self.sql

    @property
    def family(self) -> Family:
        if re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE", self.type):
            return "number"
        if self.type.startswith(("DATE", "TIME")):
            return "moment" if self.type.startswith(("DATE", "TIMESTAMP")) else "time"
        return "boolean" if self.type == "BOOLEAN" else "empty" if self.type == NO_TYPE else "text"


def fields_of(keys: tuple[str, ...], types: Mapping[str, str], names: Mapping[str, str]) -> list[Field]:
    if lacking := [key for key in keys if key not in types]:
        raise CannotRun(f"There is no column {lacking[0]}.")
    return [Field(key, types[key], names.get(key, key)) for key in keys]


def failing(rule: Rule, fields: list[Field]) -> str:
    """True for a row that breaks a rule about single rows. An empty cell breaks only `not_null`."""
    if rule.kind == "not_null":
        return " OR ".join(f"{field.sql} IS NULL" for field in fields)
    field = fields[0]
    if rule.kind == "pattern":
        if not rule.ignore_case and (glob := _as_glob(rule.pattern)):
            return f"NOT ({field.as_text} GLOB {text(glob)})"
        pattern = "(?i)" * rule.ignore_case + _for_any_script(rule.pattern)
        return f"NOT regexp_full_match({field.as_text}, {text(pattern)})"
    if any(each.family == "empty" for each in fields):
        return "false"
    match rule.kind:
        case "range":
            return _outside(rule, field)
        case "allowed_values" if rule.ignore_case and field.family == "text":
            return f"lower({field.as_text}) NOT IN ({', '.join(f'lower({text(v)})' for v in rule.values)})"
        case "allowed_values":
            subject = field.as_text if field.family == "text" else field.comparable
            return f"{subject} NOT IN ({', '.join(_literal(value, field) for value in rule.values)})"
        case "length":
            return f"length({field.as_text}) NOT BETWEEN {rule.minimum or 0} AND {rule.maximum or 2**62}"
    other = fields[1]
    if field.family != other.family:
        raise CannotRun(
            f"{field.name} and {other.name} hold different kinds of value, so they cannot be compared."
        )
    left, right = (each.sql if field.type == other.type else each.comparable for each in fields)
    if "DATE" in (field.type, other.type):  # A date takes in the whole of its day.
        left, right = f"CAST({left} AS DATE)", f"CAST({right} AS DATE)"
    return f"NOT ({left} {rule.operator} {right})"


def same_values(ours: list[Field], theirs: list[Field], ignore_case: bool) -> str:
    """Joins `ours` to `theirs`. Where one side is text and the other is not, they are compared as text."""
    tests = []
    for one, other in zip(ours, theirs, strict=True):
        left, right = one.folded(ignore_case, "ours."), other.folded(ignore_case, "theirs.")
        are_alike = one.family == other.family != "empty"
        tests.append(
            f"{left} = {right}" if are_alike else f"CAST({left} AS VARCHAR) = CAST({right} AS VARCHAR)"
        )
    return " AND ".join(tests)


def newest(field: Field) -> str:
    """In seconds since 1970. A date lasts until the end of its day."""
    if field.family not in ("moment", "empty"):
        raise CannotRun(f"{field.name} holds no dates, so it has no age.")
    return f"epoch(CAST(max({field.comparable}){' + 1' * (field.type == 'DATE')} AS TIMESTAMPTZ))"


def _as_glob(pattern: str) -> str:
    """A code of fixed form, such as `K-[0-9]{5}`, is matched several times faster as a glob. Else empty."""
    steps = list(_FIXED_STEP.finditer(pattern))
    if "".join(step[0] for step in steps) != pattern:
        return ""
    return "".join(step[1].replace(r"\d", "[0-9]").replace(r"\.", ".") * int(step[2] or 1) for step in steps)


def _for_any_script(pattern: str) -> str:
    """To RE2, `\\w` is only ASCII, and so would refuse Müller."""

    def widened(token: re.Match[str], letter: str = f"[{_WORD}]") -> str:
        if token[0].startswith("["):
            return re.sub(r"\\.", lambda inner: widened(inner, _WORD), token[0])
        return letter if token[0] == r"\w" else token[0]

    return re.sub(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^]])*\]", widened, pattern)


def _outside(rule: Rule, field: Field) -> str:
    if field.family in ("text", "boolean"):
        raise CannotRun(f"{field.name} holds neither numbers nor dates, so it has no range.")
    tests = []
    for bound, sign, rounding in ((rule.minimum, "<", ROUND_CEILING), (rule.maximum, ">", ROUND_FLOOR)):
        if bound:
            literal = _literal(bound, field, rounding)
            # A bound without a time takes in the whole of its day.
            subject = f"CAST({field.comparable} AS DATE)" if literal.startswith("DATE") else field.comparable
            tests.append(f"{subject} {sign} {literal}")
    if rule.minimum and rule.maximum and _is_above(rule.minimum, rule.maximum, field):
        raise CannotRun("Its minimum is above its maximum.")
    return " OR ".join(tests)


def _is_above(minimum: str, maximum: str, field: Field) -> bool:
    if field.family == "number":
        return Decimal(minimum) > Decimal(maximum)
    if field.family == "time":
        return time.fromisoformat(minimum).isoformat() > time.fromisoformat(maximum).isoformat()
    return datetime.fromisoformat(minimum).date() > datetime.fromisoformat(maximum).date()


def _literal(value: str, field: Field, rounding: str | None = None) -> str:
    try:
        match field.family:
            case "number":
                return _number(value, field, rounding)
            case "moment" if len(value) <= len("2026-01-31"):
                return f"DATE {text(date.fromisoformat(value))}"
            case "moment":
                return f"TIMESTAMPTZ {text(datetime.fromisoformat(value))}"
            case "time":
                return f"CAST({text(time.fromisoformat(value))} AS {field.type})"
            case "boolean":
                return _TRUTHS[value.lower()]
    except (ValueError, KeyError):
        raise CannotRun(f"{field.name} holds {_HOW_TO_WRITE[field.family]}.") from None
    return text(value)


def _number(value: str, field: Field, rounding: str | None) -> str:
    if not _NUMBER.fullmatch(value):
        raise ValueError(value)
    if field.type in ("FLOAT", "DOUBLE"):
        return f"CAST({text(value)} AS {field.type})"
    number = Decimal(value)
    if rounding:  # At the column's own scale the test is the same, and no cell has to be widened for it.
        scale = int(found[1]) if (found := re.search(r",\s*(\d+)", field.type)) else 0
        number = number.quantize(Decimal(1).scaleb(-scale), rounding, Context(prec=80))
    return f"({number:f})"
