"""Two versions of one contract: what differs, and how to keep both people's edits."""

from collections.abc import Iterator
from dataclasses import asdict, is_dataclass, replace
from typing import Any

from pydantic import BaseModel

from feedgate.contracts.diff import type_words
from feedgate.contracts.model import Column, Contract
from feedgate.contracts.rules.words import rule_edits
from feedgate.contracts.types import MARK_WORDS, ORDER_WORDS, widens
from feedgate.core.load_settings import MODE_WORDS
from feedgate.core.words import counted, listed

_SPELLINGS = ("zoned", "currency", "date_order", "decimal_mark")
_LABELS = {
    "on_new_column": "a new column",
    "on_wider_type": "a wider type",
    "on_empty_file": "an empty file",
    "on_resend": "a re-send",
    "on_unusual": "an unusual delivery",
    "emails": "alerts by e-mail",
    "least_severity": "alerts from severity",
    "each_processed_file": "an alert for each processed file",
    "wait_behind_failed": "later files wait behind a failed one",
    "second_approval": "a second person approves changes",
    "target": "loads into",
    "mode": "each load",
    "key": "rows are matched by",
    "patterns": "file patterns",
    "null_words": "words for no value",
    "semantic_type": "meaning",
}


def describe_edit(old: Contract | None, new: Contract) -> tuple[str, ...]:
    """One short sentence for each difference."""
    if old is None or not old.columns:
        settings = _differences(old or Contract(feed=new.feed), new)
        return (f"Drafted with {counted(len(new.columns), 'column')}", *map(_sentence, settings))
    before = {column.key: column for column in old.columns}
    lines: list[str] = []
    for column in new.columns:
        if was := before.pop(column.key, None):
            lines += _column_edits(was, column)
        else:
            lines.append(f"Added {column.name} ({type_words(column)})")
    lines += [f"Removed {column.name}" for column in before.values()]
    return (*lines, *rule_edits(old.rules, new.rules), *map(_sentence, _differences(old, new)))


def rules_on_changed_columns(old: Contract, new: Contract) -> list[str]:
    """The names of the rules that use a column which differs between the two."""
    after = {column.key: column for column in new.columns}
    changed = [column.key for column in old.columns if column != after.get(column.key)]
    return [rule.name for rule in old.rules if any(map(rule.uses, changed))]


def is_breaking(old: Contract, new: Contract) -> bool:
    """Whether files that broke the old version's columns could pass the new one, or be read otherwise."""
    after = {column.key: column for column in new.columns}
    return old.read != new.read or any(
        (now := after.get(column.key)) is None
        or not set(now.names) <= set(column.names)
        or (column.required and (not now.required or now.required_from != column.required_from))
        or (now.type != column.type and not widens(column.type, now.type))
        or now.null_words != column.null_words
        or any(getattr(column, name) not in (None, getattr(now, name)) for name in _SPELLINGS)
        for column in old.columns
    )


def merge(base: Contract, mine: Contract, theirs: Contract) -> Contract:
    """My edits of `base`, made on top of theirs. Where we both changed a field, mine stands."""
    before, edited = ({column.key: column for column in c.columns} for c in (base, mine))
    columns = [
        _merged(before[c.key], edited[c.key], c) if c.key in before else edited.get(c.key, c)
        for c in theirs.columns
        if c.key in edited or c.key not in before
    ]
    present = {column.key for column in columns}
    columns += [c for c in mine.columns if c.key not in present and c != before.get(c.key)]
    merged: Contract = _merged(base, mine, theirs)
    removed = {rule.name for rule in base.rules} - {rule.name for rule in mine.rules}
    rules = {rule.name: rule for rule in theirs.rules if rule.name not in removed}
    rules |= {rule.name: rule for rule in mine.rules if rule not in base.rules}
    return merged.but(columns=tuple(columns), rules=tuple(rules.values()), version=theirs.version)


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return dict(value)
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else None


def _merged(base: Any, mine: Any, theirs: Any) -> Any:
    if mine == base:
        return theirs
    if (fields := _fields(mine)) is None or base is None or theirs is None:
        return mine
    values = {name: _merged(getattr(base, name), fields[name], getattr(theirs, name)) for name in fields}
    return theirs.model_copy(update=values) if isinstance(theirs, BaseModel) else replace(theirs, **values)


def _column_edits(old: Column, new: Column) -> Iterator[str]:
    if old.name != new.name:
        yield f"Renamed {old.name} to {new.name}"
    elif old.aliases != new.aliases:
        yield f"{new.name} is also called: {_in_words(new.aliases)}"
    if type_words(old) != type_words(new):
        yield f"{new.name} changed from {type_words(old)} to {type_words(new)}"
    if old.required != new.required:
        yield f"{new.name} is now {'required' if new.required else 'optional'}"
    elif old.required_from != new.required_from:
        yield f"{new.name} is required from {new.required_from or 'the first file'}"
    if old.sensitive != new.sensitive:
        yield f"{new.name} is {'now' if new.sensitive else 'no longer'} sensitive"
    said = ("name", "aliases", "type", "zoned", "required", "required_from", "sensitive")
    for label, value in _differences(old, new, said):
        yield f"{new.name}, {label}: {value}"


def _differences(
    old: Any, new: Any, skip: tuple[str, ...] = ("version", "columns", "rules")
) -> Iterator[tuple[str, str]]:
    for name, value in (_fields(new) or {}).items():
        if name in skip or value == getattr(old, name):
            continue
        if _fields(value) is None or getattr(old, name) is None:
            yield _LABELS.get(name, name.replace("_", " ")), _in_words(value, name)
        else:
            yield from _differences(getattr(old, name), value)


def _sentence(difference: tuple[str, str]) -> str:
    label, value = difference
    return f"{label[0].upper()}{label[1:]}: {value}"


def _in_words(value: Any, field: str = "") -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not value:
        return "0" if value == 0 else "none"
    if field == "mode":
        return MODE_WORDS[value]
    if field == "dispatch":
        return str(value).replace("_", " ")
    if field in ("date_order", "decimal_mark"):
        return ORDER_WORDS[value] if field == "date_order" else MARK_WORDS[value]
    return listed(value, 8) if isinstance(value, tuple) else str(value)
