"""What rules' results mean for a file."""

from collections.abc import Collection, Iterator, Sequence

from feedgate.contracts.rules.model import RULE_FAILED, RuleResult, waiver_of
from feedgate.contracts.rules.words import finding
from feedgate.core.errors import FeedgateError
from feedgate.core.problems import Problem, Severity

ROWS_SET_ASIDE = "rows_set_aside"


class RuleNotRunError(FeedgateError):
    """The file must not pass unchecked, and its partner is not at fault, so it stays where it is."""


def holding(results: Sequence[RuleResult], waived: Collection[str]) -> tuple[str, ...]:
    """The names of the rules that hold the file."""
    breached = (r.rule for r in results if r.outcome == "breached" and r.action == "hold")
    return tuple(sorted(name for name in breached if waiver_of(name) not in waived))


def rule_problems(results: Sequence[RuleResult], waived: Collection[str]) -> Iterator[Problem]:
    held_by = holding(results, waived)
    for result in results:
        name, found = f"“{result.rule}”", finding(result)
        if result.outcome == "not_run":
            message = f"The rule {name} could not run. {found}"
            if result.action != "warn" and not held_by and waiver_of(result.rule) not in waived:
                raise RuleNotRunError(f"{message} The rule can be changed on the Feeds page.")
            yield Problem("rule_not_run", "warning", message)
        elif result.outcome == "breached":
            severity: Severity = "error" if result.rule in held_by else "warning"
            code, message = RULE_FAILED, f"The rule {name} failed. {found}"
            if result.sets_aside:
                code, message = ROWS_SET_ASIDE, f"The rule {name} sets rows aside. {found}"
            elif severity == "error":
                message += " Ask for a corrected file, or let it through."
            line = next(iter(result.lines), None)
            yield Problem(code, severity, message, line, count=result.failed, lines=result.lines)
