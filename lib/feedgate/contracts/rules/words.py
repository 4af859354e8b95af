"""Rules and their results, as a person would say them."""

import re
from collections.abc import Iterator, Mapping, Sequence

from feedgate.contracts.rules.model import Action, Kind, Operator, Rule, RuleResult
from feedgate.core.masking import MASK
from feedgate.core.words import counted, listed

KIND_WORDS: dict[Kind, str] = {
    "not_null": "Never empty",
    "unique": "Unique",
    "range": "Within a range",
    "allowed_values": "One of a list",
    "pattern": "Matches a pattern",
    "length": "Length of the text",
    "row_count": "Number of rows",
    "freshness": "Fresh",
    "reference": "Found in another feed",
    "comparison": "Compared with another column",
    "sql": "Custom SQL",
}
ACTION_WORDS: dict[Action, str] = {"warn": "Warn", "set_aside": "Set the rows aside", "hold": "Fail the file"}
OPERATOR_WORDS: dict[Operator, str] = {
    "<": "less than",
    "<=": "at most",
    "=": "equal to",
    "<>": "different from",
    ">=": "at least",
    ">": "more than",
}
# A name travels to logs and alerts, so the one that is proposed has none of the rule's values in it.
_NAMES: dict[Kind, str] = {
    "not_null": "{} is filled in",
    "unique": "{} is unique",
    "range": "{} is in range",
    "allowed_values": "{} is a known value",
    "pattern": "{} is well formed",
    "length": "{} has the right length",
    "row_count": "Usual number of rows",
    "freshness": "{} is fresh",
    "reference": "{} is known",
    "comparison": "{} agree",
    "sql": "Custom check",
}


def proposed_name(kind: Kind, columns: Sequence[str], taken: Sequence[str]) -> str:
    subject = "".join(filter(str.isprintable, listed(columns, 3)))[:80].strip()
    name = base = _NAMES[kind].format(subject).strip()
    number = 1
    while name.casefold() in map(str.casefold, taken):
        number += 1
        name = f"{base} ({number})"
    return name


def demand(rule: Rule, names: Mapping[str, str], most_values: int = 12) -> str:
    """What the rule asks for, without a full stop. `names` gives the columns' names by key."""
    return _demand(rule, names, most_values) + ", whatever the letter case" * rule.ignore_case


def _demand(rule: Rule, names: Mapping[str, str], most_values: int) -> str:
    columns = [names.get(key, key) for key in rule.columns]
    subject, several = listed(columns, 8), len(columns) > 1
    match rule.kind:
        case "not_null":
            return f"{subject} {'are' if several else 'is'} never empty"
        case "unique":
            where = "in any file" if rule.across_deliveries else "in a file"
            return f"{subject} {'together never repeat' if several else 'never repeats'} {where}"
        case "range":
            return f"{subject} is {_bounds(rule)}"
        case "allowed_values" if rule.values == (MASK,):
            return f"{subject} is one of a list that is masked"
        case "allowed_values":
            more = f" and {len(rule.values) - most_values:,} more" * (len(rule.values) > most_values)
            return f"{subject} is one of: {', '.join(rule.values[:most_values])}{more}"
        case "pattern":
            return f"{subject} matches the pattern {rule.pattern}"
        case "length":
            return f"{subject} has {_bounds(rule)} character{'s' * ((rule.maximum or rule.minimum) != '1')}"
        case "row_count":
            return f"A file has {_bounds(rule)} row{'s' * ((rule.maximum or rule.minimum) != '1')}"
        case "freshness":
            return f"The newest {subject} is at most {rule.hours:g} hours old"
        case "reference":
            return (
                f"{subject} {'are' if several else 'is'} found in {listed(rule.feed_columns)} of {rule.feed}"
            )
        case "comparison":
            return f"{columns[0]} is {OPERATOR_WORDS[rule.operator or '=']} {columns[1]}"
        case "sql":
            return "A custom query finds no rows"


def tolerance_words(rule: Rule) -> str:
    if rule.tolerance and rule.tolerance_in == "percent":
        return f"{rule.tolerance:g}% of rows"
    return counted(int(rule.tolerance), "row") if rule.tolerance else "none"


def in_full(rule: Rule, names: Mapping[str, str]) -> str:
    """All of a rule but its name and its query."""
    asked = demand(rule, names, len(rule.values))
    return f"{asked}. Tolerance: {tolerance_words(rule)}. When it fails: {ACTION_WORDS[rule.action].lower()}."


def finding(result: RuleResult) -> str:
    """What the rule found, as a sentence with no cell in it."""
    if result.note or not result.failed:
        return result.note or "No row breaks it."
    lines = result.lines[:3]
    where = f"line{'s' * (result.failed > 1)} {listed(lines)}" if lines else ""
    where = f" ({'first on ' * (result.failed > len(lines))}{where})" if where else ""
    return (
        f"{result.failed:,} of {counted(result.checked, 'row')} break{'s' * (result.failed == 1)} it{where}."
    )


def rule_edits(old: Sequence[Rule], new: Sequence[Rule]) -> Iterator[str]:
    before = {rule.name: rule for rule in old}
    for rule in new:
        if (was := before.pop(rule.name, None)) != rule:
            yield f"{'Changed' if was else 'Added'} the rule “{rule.name}”"
    yield from (f"Removed the rule “{name}”" for name in before)


def _bounds(rule: Rule) -> str:
    if rule.minimum == rule.maximum != MASK:
        return f"exactly {rule.minimum}"
    if rule.minimum and rule.maximum:
        return f"from {rule.minimum} to {rule.maximum}"
    if re.match(r"\d{4}-\d\d-|\d\d:", bound := rule.minimum or rule.maximum):
        return f"{bound} or {'later' if rule.minimum else 'earlier'}"
    return f"at least {rule.minimum}" if rule.minimum else f"at most {rule.maximum}"
