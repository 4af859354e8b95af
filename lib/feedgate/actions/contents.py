"""What is inside a file. Sensitive columns come back masked unless the actor has revealed them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from feedgate.actions.decisions import record
from feedgate.actions.files import record_of
from feedgate.contracts.model import Contract
from feedgate.contracts.privacy import hidden_names, masked_columns, masked_problems
from feedgate.core.actor import Actor, Role
from feedgate.core.errors import InvalidRequestError, NotFoundError
from feedgate.core.feed_names import DATA_SUFFIX, is_passed_over
from feedgate.core.masking import MASK, shape
from feedgate.core.scratch import scratch_file
from feedgate.core.words import readable_size
from feedgate.intake import clean
from feedgate.intake.destinations import free_key
from feedgate.intake.workspace import Workspace
from feedgate.ledger.file_rows import FileRow
from feedgate.ledger.identity import delivery_id
from feedgate.ledger.journal import Deed, record_deed
from feedgate.ledger.routes import read_routes
from feedgate.reading.profile import Profile
from feedgate.reading.reader import file_lines

PREVIEW_BYTES = 1024**2
PREVIEW_ROWS = 100
LARGEST_DOWNLOAD = 200 * 1000**2  # A download passes through the dashboard's memory.
_LONGEST_LINE = 400


@dataclass(frozen=True, slots=True)
class Findings:
    """A file's profile, with its problems as judged."""

    profile: Profile
    hidden: frozenset[str]  # The columns that are masked.
    has_secrets: bool  # Whether raw lines may hold sensitive values, revealed or not.


@dataclass(frozen=True, slots=True)
class Preview:
    findings: Findings
    rows: list[list[str | None]]


def recorded_findings(
    workspace: Workspace, actor: Actor, row: FileRow, *, revealed: bool = False
) -> Findings | None:
    """From the ledger, so also for a file that is archived or gone. None if it has never been judged."""
    _check_sight(actor, row, revealed)
    state, delivery = record_of(workspace, row)
    if delivery is None:
        return None
    profile = workspace.ledger.profile(state, delivery) or Profile()
    problems = workspace.ledger.verdict(row.feed, delivery).problems
    return _findings(state.contract, replace(profile, problems=problems), revealed)


def preview(workspace: Workspace, actor: Actor, row: FileRow, *, revealed: bool = False) -> Preview:
    """Reads only the first megabyte, however large the file."""
    _check_sight(actor, row, revealed)
    contract = record_of(workspace, row)[0].contract
    with (
        _start_of(workspace, row) as path,
        clean.read_under(workspace, contract, path, partial=row.size > PREVIEW_BYTES) as reading,
    ):
        findings, rows = _findings(contract, reading.profile, revealed), reading.rows(PREVIEW_ROWS)
    hidden = {i for i, column in enumerate(findings.profile.columns) if column.name in findings.hidden}
    return Preview(
        findings, [[cell and MASK if i in hidden else cell for i, cell in enumerate(r)] for r in rows]
    )


def lines_of(
    workspace: Workspace,
    actor: Actor,
    row: FileRow,
    findings: Findings,
    numbers: Sequence[int],
    *,
    revealed: bool = False,
    whole_file: bool = False,
) -> dict[int, str]:
    """The file's own lines. Without `whole_file`, only those in its first megabyte."""
    _check_sight(actor, row, revealed)
    dialect = findings.profile.dialect
    with workspace.store.fetch(row.key) if whole_file else _start_of(workspace, row) as path:
        lines = file_lines(path, numbers, dialect.encoding if dialect else None)
    if findings.has_secrets and not revealed:  # In a broken line, no one can say which cell is which.
        return {number: shape(line, _LONGEST_LINE) for number, line in lines.items()}
    return {
        number: line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for number, line in lines.items()
    }


def reveal(workspace: Workspace, actor: Actor, row: FileRow) -> None:
    """Records that the actor is about to see the file's sensitive values."""
    _check_sight(actor, row, revealed=True)
    record(workspace, actor, row.feed, "revealed", [row.id], row.key)


def download(workspace: Workspace, actor: Actor, row: FileRow) -> bytes:
    actor.require(Role.STEWARD, "download a file", row.feed)
    if row.size > LARGEST_DOWNLOAD:
        raise InvalidRequestError(
            f"Files over {readable_size(LARGEST_DOWNLOAD)} must be fetched from the store."
        )
    if (blob := workspace.store.read(row.key)) is None:
        raise _gone(row)
    if row.feed:
        record(workspace, actor, row.feed, "downloaded", [row.id], row.key)
    else:
        record_deed(workspace.store, Deed(by=workspace.author(actor), action="Downloaded", subject=row.key))
    return blob.data


def upload(workspace: Workspace, actor: Actor, name: str, data: bytes, folder: str = "") -> str:
    """Puts a file in `incoming/`, beside any of the same name, and gives its delivery's id."""
    parts = [part.strip() for part in folder.replace("\\", "/").split("/") if part.strip()]
    path = "/".join([*parts, name.replace("\\", "/").rpartition("/")[2]])
    if not DATA_SUFFIX.search(path):
        raise InvalidRequestError(
            f"{name} is not a .csv, .tsv or .psv file. Save it as CSV, and upload that."
        )
    if is_passed_over(path) or not path.isprintable():
        raise InvalidRequestError(
            "A file or folder name cannot start with a dot, or hold control characters."
        )
    store = workspace.store
    feed = read_routes(store).feed_of(f"incoming/{path}")
    actor.require(Role.STEWARD, "upload a file", feed)
    while not store.swap(key := free_key(store, f"incoming/{path}"), data, None):
        continue
    info = store.stat(key)
    record(workspace, actor, feed, "uploaded", [delivery_id(info)] if info else [], key)
    if info is None:  # A worker was quicker.
        return key
    workspace.index.refresh_place("incoming")
    return delivery_id(info)


def _check_sight(actor: Actor, row: FileRow, revealed: bool) -> None:
    role, to = (Role.STEWARD, "see sensitive values") if revealed else (Role.VIEWER, "see a file")
    actor.require(role, to, row.feed)


def _findings(contract: Contract, profile: Profile, revealed: bool) -> Findings:
    sensitive = hidden_names(contract, profile)
    has_secrets = bool(sensitive) or any(column.sensitive for column in contract.columns)
    if revealed:
        return Findings(profile, frozenset(), has_secrets)
    columns, problems = (
        masked_columns(profile.columns, sensitive),
        masked_problems(profile.problems, sensitive),
    )
    return Findings(replace(profile, columns=columns, problems=problems), sensitive, has_secrets)


def _start_of(workspace: Workspace, row: FileRow) -> AbstractContextManager[Path]:
    if (blob := workspace.store.read(row.key, PREVIEW_BYTES)) is None:
        raise _gone(row)
    return scratch_file(blob.data)


def _gone(row: FileRow) -> NotFoundError:
    return NotFoundError(f"{row.key} is no longer there. Its history is kept.")
