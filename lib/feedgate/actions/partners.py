"""Texts to send to a partner: what to deliver, and what was wrong with a delivery."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from feedgate.actions.secrecy import sensitive_in
from feedgate.contracts.checking import SCHEMA_QUESTIONS
from feedgate.contracts.diff import type_words
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import hidden_names, masked_problems, masked_rule, sensitive_keys
from feedgate.contracts.rules.model import RULE_FAILED, Rule
from feedgate.contracts.rules.words import demand, finding
from feedgate.contracts.types import MARK_WORDS, ORDER_WORDS
from feedgate.core.actor import Actor, Role
from feedgate.core.problems import Problem
from feedgate.core.words import counted, listed
from feedgate.intake.workspace import Workspace
from feedgate.ledger.events import Judged
from feedgate.store.layout import path_of

_FILES_IN_DETAIL = 3
_PROBLEMS_A_FILE = 8
_LONGEST_MAIL_LINK = 1_900  # Mail programs drop longer links.


@dataclass(frozen=True, slots=True)
class Note:
    to: str
    subject: str
    body: str


def mail_link(note: Note) -> str | None:
    """None where the note is too long for a link. Nothing in it can add a header or a recipient."""
    subject, body = " ".join(note.subject.split()), note.body.replace("\n", "\r\n")
    link = f"mailto:{quote(note.to, safe='@,')}?subject={quote(subject, safe='')}&body={quote(body, safe='')}"
    return link if len(link) <= _LONGEST_MAIL_LINK else None


def rejection_note(workspace: Workspace, actor: Actor, feed: str, ids: Sequence[str]) -> Note:
    actor.require(Role.VIEWER, "see a file", feed)
    state = workspace.ledger.known_state(feed)
    deliveries = [state.delivery(delivery_id) for delivery_id in ids]
    names = [path_of(delivery.arrival.origin) for delivery in deliveries]
    lines = [
        "Hello,",
        "",
        f"We could not accept {names[0] if len(names) == 1 else counted(len(names), 'file')}.",
    ]
    for name, delivery in zip(names, deliveries[:_FILES_IN_DETAIL], strict=False):
        heading = [name] if len(names) > 1 else []
        lines += ["", *heading, *_faults_of(state.contract, workspace.ledger.verdict(feed, delivery))]
    if rest := names[_FILES_IN_DETAIL:]:
        lines += ["", f"The same goes for {listed(rest, 5)}."]
    request = "Please send corrected files under the same names"
    if any(d.last.cause and d.last.cause.code in SCHEMA_QUESTIONS for d in deliveries):
        request += ", or tell us if the change is meant to stay"
    if state.contract.columns:
        lines += ["", f"We expect these columns: {listed([c.name for c in state.contract.columns], 40)}."]
    lines += ["", f"{request}."]
    subject = f"Please send again: {names[0]}" + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
    return Note(state.contract.contact, subject, "\n".join([*lines, "", "Thank you."]))


def example_path(contract: Contract) -> str:
    """A path below `incoming/` that leads to this feed, with the date left for the partner."""
    if contract.patterns:
        return contract.patterns[0].replace("*", "YYYY-MM-DD", 1).replace("*", "")
    source, table = contract.feed.split(".")
    return (
        f"{table}_YYYY-MM-DD.csv"
        if source == "default" and "_" not in table
        else f"{source}/{table}/YYYY-MM-DD.csv"
    )


def specification(workspace: Workspace, contract: Contract) -> str:
    """One page of plain text."""
    read = contract.read
    hidden = sensitive_in(workspace.ledger.known_state(contract.feed)) | sensitive_keys([contract])
    separator = {None: "commas (semicolons or tabs also work)", "\t": "tabs"}.get(
        read.delimiter, f'"{read.delimiter}"'
    )
    dates = f"YYYY-MM-DD, or {ORDER_WORDS[read.date_order]}" if read.date_order else "YYYY-MM-DD"
    rules = [
        f"Text in {read.encoding or 'UTF-8'}, with fields separated by {separator}. It may be gzipped (.csv.gz).",
        "The first row names the columns. Their order is free."
        if read.has_header
        else "No header; keep the order below.",
        'Put a field in double quotes if it holds the separator, a quote ("") or a line break.',
        f"Write dates as {dates}, and numbers with a {MARK_WORDS[read.decimal_mark or '.']}.",
        "Leave a field empty where there is no value"
        + (f", or write {listed(read.null_words)}." if read.null_words else "."),
        "Each file holds the whole table."
        if contract.policy.files_are == "snapshots"
        else "Each file holds only new rows.",
        "To correct a file, send it again with the same date in its name.",
    ]
    width = max((len(column.name) for column in contract.columns), default=0)
    columns = [
        f"{column.name:{width}}  {'any' if column.type == 'unknown' else type_words(column):14}  "
        f"{'required' if column.required else 'optional'}  {column.description}".rstrip()
        for column in contract.columns
    ]
    sections = [
        f"File specification: {contract.feed} (version {contract.version})",
        contract.description,
        f"WHERE\n{workspace.store.url('incoming/' + example_path(contract))}\nDate each file by the day of its data.",
        f"WHEN\n{contract.deadline}." if contract.deadline else "",
        "FORM\n" + "\n".join(f"- {rule}" for rule in rules),
        "COLUMNS\n" + "\n".join(columns),
        "\n".join(["RULES", *(f"- {_asked(contract, rule, hidden)}." for rule in contract.rules)])
        if contract.rules
        else "",
        f"Questions go to {contract.owner}." if contract.owner else "",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _faults_of(contract: Contract, verdict: Judged) -> list[str]:
    hidden = hidden_names(contract, verdict.profile) if verdict.profile else frozenset()
    errors = [problem for problem in masked_problems(verdict.problems, hidden) if problem.severity == "error"]
    lines = _broken_rules(contract, verdict)
    errors = [problem for problem in errors if problem.code != RULE_FAILED]
    for problem in errors[:_PROBLEMS_A_FILE]:
        lines.append(f"- {_for_partner(contract, problem)}")
        masked = " (masked)" if problem.column in hidden else ""
        examples = zip(problem.lines[:3], problem.values, strict=False) if problem.column else ()
        lines += [f"    line {line}: {' '.join(value.split())[:80]}{masked}" for line, value in examples]
    if len(errors) > _PROBLEMS_A_FILE:
        lines.append(f"- And {counted(len(errors) - _PROBLEMS_A_FILE, 'more problem')}.")
    return lines


def _broken_rules(contract: Contract, verdict: Judged) -> list[str]:
    """Also those that only warn or set rows aside, so that one correction settles everything."""
    rules, hidden = {rule.name: rule for rule in contract.rules}, sensitive_keys([contract])
    return [
        f"- Our rule: {_asked(contract, rules[r.rule], hidden) if r.rule in rules else r.rule}. {finding(r)}"
        for r in verdict.rules
        if r.outcome == "breached"
    ]


def _asked(contract: Contract, rule: Rule, hidden: frozenset[str]) -> str:
    """Only the name, of a query and of a rule that is made of sensitive values."""
    is_private = rule.kind == "sql" or masked_rule(rule, hidden) != rule
    return rule.name if is_private else demand(rule, contract.column_names, 40)


def _for_partner(contract: Contract, problem: Problem) -> str:
    """The reader's messages suit a partner as they are. Those of the contract end with advice to the steward."""
    name = problem.column or ""
    match problem.code:
        case "column_renamed":
            return f"We expected a column {name}, and got {problem.choices[0]} instead."
        case "column_missing":
            return f"We expected a column {name}, and the header has none."
        case "column_added":
            return f"The column {name} is not one that we agreed on."
        case "type_changed" | "type_widened" if column := contract.match([name]).get(0):
            came = f"{counted(problem.count, 'value')} of another kind" if problem.lines else "another type"
            return f"In {name} we expected the type {type_words(column)}, and got {came}."
        case "ambiguous_date_order":
            return f"The dates in {name} can be read in more than one way. Please write them as YYYY-MM-DD."
        case "ambiguous_decimal_mark":
            return f"The numbers in {name} can be read in two ways. Please write them like 1234.5."
        case "resend":
            return "We already have a file for this date, with other content."
        case (
            "date_order_changed" | "currency_changed" | "empty_delivery" | "nothing_left" | "snapshot_shrank"
        ):
            return problem.message.rpartition(". ")[0] + "."
    return problem.message
