"""Which of the product's states a rule's result is shown as."""

from feedgate.contracts.rules.model import Action, RuleOutcome

_WHEN_BREACHED: dict[Action, str] = {"warn": "warning", "set_aside": "set_aside", "hold": "failed"}
GRAVEST_FIRST = ("failed", "set_aside", "fault", "let_through", "warning", "tolerated", "passed")


def look_of(outcome: RuleOutcome, action: Action, is_waived: bool = False) -> str:
    if outcome == "breached":
        return "let_through" if is_waived and action == "hold" else _WHEN_BREACHED[action]
    return "fault" if outcome == "not_run" else outcome
