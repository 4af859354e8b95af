"""The commands that act on deliveries: ingest, files, reprocess, accept and withdraw."""

import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from feedgate.cli.opening import files_named, fill_index, opened
from feedgate.cli.output import BAD_DATA, JsonOption, StoreOption, print_json, print_table, printable
from feedgate.core.actor import local_user
from feedgate.core.errors import InvalidRequestError
from feedgate.core.words import counted, readable_size

if TYPE_CHECKING:
    from feedgate.actions.reprocess import Target
    from feedgate.actions.workspace import Workspace
    from feedgate.ledger.file_rows import FileRow

IdArgument = Annotated[
    str, typer.Argument(metavar="ID", help="A delivery's id, the start of it, or its key.")
]


class State(StrEnum):
    INCOMING = "incoming"
    PROCESSED = "processed"
    FAILED = "failed"


def ingest(
    watch: Annotated[bool, typer.Option("--watch", help="Keep taking files as they land.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge everything in incoming/, in this process."""
    from feedgate.actions import ingest as actions
    from feedgate.cli.results import ResultPrinter
    from feedgate.store.lease import LEASE_SECONDS

    workspace = opened(store)
    printer = ResultPrinter(as_json)
    if watch:
        workspace.store.check_safe_moves()
        stop = threading.Event()
        for ending in (signal.SIGINT, signal.SIGTERM):
            signal.signal(ending, lambda *_: stop.set())
        print(f"Watching {workspace.store.url('incoming/')}. Ctrl-C stops.", file=sys.stderr)
        actions.watch(workspace, local_user(), stop, printer.show)
        return
    with printer.progress("Judging"):
        report = actions.ingest(
            workspace,
            local_user(),
            on_result=printer.show,
            on_plan=printer.expect,
            retry_faults=True,
            patience=LEASE_SECONDS + 5,  # Outlasts the lease of a worker that died on another machine.
        )
    printer.finish(report)


def files(
    state: Annotated[State | None, typer.Option(case_sensitive=False, help="Only this prefix.")] = None,
    feed: Annotated[str | None, typer.Option(help="Only this feed.")] = None,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the files in incoming/, processed/ and failed/, oldest first."""
    from feedgate.actions.files import FileFilter, list_files, public_record

    workspace = opened(store)
    wanted = FileFilter(place=state.value if state else None, feeds=[feed] if feed else ())
    fill_index(workspace, wanted.place, feed)
    rows = list_files(workspace, local_user(), wanted)[::-1]
    if as_json:
        for row in rows:
            print_json(public_record(workspace, row))
    elif rows:
        print_table(
            ("Id", "File", "Feed", "Status", "Size", "Rows", "Why"),
            (
                (
                    r.id,
                    r.key,
                    r.feed,
                    "gone" if r.gone else r.status,
                    readable_size(r.size),
                    r.row_count,
                    r.message,
                )
                for r in rows
            ),
        )
    else:
        print(f"No files. Put one in {workspace.store.url('incoming/')}.")


def reprocess(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Ids or keys.")] = None,
    feed: Annotated[str | None, typer.Option(help="Every failed file of this feed.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every failed file.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Judge failed files again. Given the id of a passed file, read it again under today's contract."""
    from feedgate.actions.files import FileFilter, list_files
    from feedgate.actions.reprocess import Target

    if sum(map(bool, (ids, feed, everything))) != 1:
        raise InvalidRequestError("Say which files: give ids, or --feed, or --all.")
    workspace, actor = opened(store), local_user()
    if ids:
        rows = files_named(workspace, ids)
    else:
        fill_index(workspace, "failed")
        statuses = ("failed", "waiting_on_partner", "unrecorded")
        wanted = FileFilter(place="failed", feeds=[feed] if feed else (), statuses=statuses)
        rows = [row for row in list_files(workspace, actor, wanted) if not row.gone]
        if feed and not rows and feed not in workspace.ledger.feeds():
            raise InvalidRequestError(f"There is no feed {feed}.")
    if waiting := [row for row in rows if row.place == "incoming" or row.status == "not_taken"]:
        raise InvalidRequestError(
            f"{waiting[0].key} has not been judged. {waiting[0].message or 'Run feedgate ingest.'}"
        )
    if dry_run:
        _preview(workspace, rows, as_json)
    else:
        run_reprocessing(workspace, [Target.of_row(row) for row in rows], as_json)


def accept(
    reference: IdArgument,
    replace: Annotated[
        bool, typer.Option("--replace", help="A re-send takes the earlier file's place.")
    ] = False,
    add: Annotated[bool, typer.Option("--add", help="A re-send counts beside the earlier file.")] = False,
    date_order: Annotated[
        str | None, typer.Option(help="dmy, mdy or ymd, where the dates leave it open.")
    ] = None,
    decimal_mark: Annotated[
        str | None, typer.Option(help="'.' or ',', where the numbers leave it open.")
    ] = None,
    reason: Annotated[str, typer.Option(help="Kept in the history.")] = "",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Accept a failed file's schema, with the suggested renames, and release the files that it held."""
    from feedgate.actions.accepting import accept_as_suggested
    from feedgate.contracts.history import describe_edit

    if replace and add:
        raise InvalidRequestError("Give --replace or --add, not both.")
    workspace, actor = opened(store), local_user()
    [row] = files_named(workspace, [reference])
    before = workspace.ledger.state(row.feed).contract if row.attempts else None
    if before is None:
        raise InvalidRequestError(f"{row.key} has not been judged yet. Ingest or reprocess it first.")
    answers = [answer for answer in (date_order, decimal_mark) if answer]
    saved = accept_as_suggested(
        workspace, actor, row.feed, row.id, "replace" if replace else "add" if add else None, answers, reason
    )
    if saved.awaits_approval:
        print(saved.summary, file=sys.stderr)
    elif saved.contract != before:
        edits = "; ".join(describe_edit(before, saved.contract))
        print(printable(f"{row.feed} is now at version {saved.contract.version}: {edits}."), file=sys.stderr)
    run_reprocessing(workspace, saved.to_reprocess, as_json, deciding=row.id)


def withdraw(
    reference: IdArgument,
    reason: Annotated[str, typer.Option(help="Why; kept in the history.")],
    undo: Annotated[bool, typer.Option("--undo", help="Put a withdrawn delivery's rows back.")] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take a passed delivery's rows out of clean/. Its bytes and history stay."""
    from feedgate.actions import decisions
    from feedgate.actions.files import public_record

    workspace, actor = opened(store), local_user()
    [row] = files_named(workspace, [reference])
    if not row.attempts:
        raise InvalidRequestError(f"{row.key} has not been judged, so it has no rows in clean/.")
    if not undo:
        decisions.withdraw(workspace, actor, row.feed, row.id, reason)
    elif to_read_again := decisions.restore(workspace, actor, row.feed, row.id, reason):
        print("Its rows may no longer go with the feed's others, so it is read again.", file=sys.stderr)
        run_reprocessing(workspace, to_read_again, as_json)
        return
    if as_json:
        print_json(public_record(workspace, *files_named(workspace, [row.id])))
    else:
        rows = counted(row.passed_rows, "row")
        print(printable(f"{row.key}: {rows} {'put back in' if undo else 'taken out of'} clean/."))


def run_reprocessing(
    workspace: "Workspace", targets: Sequence["Target"], as_json: bool, deciding: str | None = None
) -> None:
    from feedgate.actions.reprocess import reprocess as judge_again
    from feedgate.cli.results import ResultPrinter

    printer = ResultPrinter(as_json)
    with printer.progress("Reprocessing"):
        printer.expect(len(targets))
        report = judge_again(workspace, local_user(), targets, on_result=printer.show)
    printer.finish(report, deciding)


def _preview(workspace: "Workspace", rows: Sequence["FileRow"], as_json: bool) -> None:
    from feedgate.actions.effects import effect_of_reprocessing
    from feedgate.actions.report import FEEDS_AT_ONCE
    from feedgate.actions.reprocess import why_closed
    from feedgate.core.threads import side_by_side

    forecasts = {row.id: ("skipped", why) for row in rows if (why := why_closed(row.status))}
    judged = defaultdict[str, list[str]](list)
    for row in rows:
        if row.attempts and row.id not in forecasts:
            judged[row.feed].append(row.id)
    effects = side_by_side(
        lambda feed: effect_of_reprocessing(workspace, local_user(), feed, judged[feed]),
        judged,
        FEEDS_AT_ONCE,
    )
    for file in (file for effect in effects for file in effect.files):
        forecasts[file.delivery.id] = file.verdict.outcome if file.verdict else "skipped", file.message
    for row in rows:
        outcome, message = forecasts.get(row.id, ("unknown", "It has never been judged."))
        if as_json:
            print_json(
                {"id": row.id, "key": row.key, "feed": row.feed, "would_be": outcome, "message": message}
            )
        else:
            print(printable(f"would be {outcome:9} {row.key}  {message}".rstrip()))
    if any(outcome == "failed" for outcome, _ in forecasts.values()):
        raise typer.Exit(BAD_DATA)
