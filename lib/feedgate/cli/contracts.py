"""The commands about schemas and contracts: diff, and contract show, export and import."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from feedgate.cli.deliveries import run_reprocessing
from feedgate.cli.opening import opened
from feedgate.cli.output import BAD_DATA, JsonOption, StoreOption, print_json, print_table, printable
from feedgate.core.actor import local_user
from feedgate.core.errors import InvalidRequestError

contract_app = typer.Typer(help="Show, export and import a feed's contract.", no_args_is_help=True)

FeedArgument = Annotated[str, typer.Argument(metavar="FEED", help="Such as crm.order_items.")]
VersionOption = Annotated[int | None, typer.Option("--version", help="Default: the current one.")]
FileArgument = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]


class Format(StrEnum):
    FEEDGATE = "feedgate"
    ODCS = "odcs"
    FRICTIONLESS = "frictionless"
    DBT = "dbt"


def diff(old: FileArgument, new: FileArgument, as_json: JsonOption = False) -> None:
    """Compare the schemas of two local files. Exit status 1 means a breaking change."""
    from feedgate.contracts.diff import changes_in, compare
    from feedgate.contracts.local_files import side_of_file

    pairs = compare(side_of_file(old, old.name), side_of_file(new, new.name))
    changes = changes_in(pairs)
    guesses = {pair.suggestion.new: pair.suggestion for pair in pairs if pair.suggestion}
    rows = []
    for change in changes:
        guess = guesses.get(change.new or "") if change.kind == "renamed" else None
        rows.append(
            change.public() | ({"confidence": guess.confidence, "evidence": guess.evidence} if guess else {})
        )
    if as_json:
        print_json({"changes": rows})
    elif changes:
        print_table(
            ("Change", "Old", "New", "Effect", "Sure", "Why"),
            (
                (c.kind, c.old, c.new, "breaking" if c.breaking else "compatible", _sureness(row), c.reason)
                for c, row in zip(changes, rows, strict=True)
            ),
        )
    else:
        print("The schemas are the same.")
    if any(change.breaking for change in changes):
        raise typer.Exit(BAD_DATA)


@contract_app.command()
def show(
    feed: FeedArgument, version: VersionOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Print a feed's contract."""
    from feedgate.actions.contracts import contract_of

    contract = contract_of(opened(store), local_user(), feed, version)
    if as_json:
        print_json(contract.model_dump(mode="json"))
        return
    owner = f", owned by {contract.owner}" if contract.owner else ""
    print(
        printable(
            f"{feed}, version {contract.version} ({contract.status}), {contract.policy.files_are}{owner}"
        )
    )
    print_table(
        ("Column", "Key", "Type", "Required", "Sensitive", "Also called"),
        (
            (
                c.name,
                c.key,
                c.type,
                "yes" if c.required else "no",
                "yes" if c.sensitive else "no",
                ", ".join(c.aliases),
            )
            for c in contract.columns
        ),
    )


@contract_app.command()
def export(
    feed: FeedArgument,
    format_: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.FEEDGATE,
    version: VersionOption = None,
    store: StoreOption = None,
) -> None:
    """Write a feed's contract to standard output."""
    from feedgate.actions.contracts import exported

    sys.stdout.write(exported(opened(store), local_user(), feed, format_.value, version))


@contract_app.command("import")
def import_(
    file: FileArgument,
    feed: Annotated[str | None, typer.Option(help="Default: the feed that the document names.")] = None,
    reason: Annotated[str, typer.Option(help="Kept in the history.")] = "",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change; change nothing.")
    ] = False,
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a document the feed's next version: our own, an ODCS v3 contract or a Frictionless Table Schema."""
    from feedgate.actions.contracts import read_import, save_contract
    from feedgate.contracts.history import describe_edit

    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise InvalidRequestError(f"{file} is not UTF-8 text.") from None
    workspace, actor = opened(store), local_user()
    contract, left_out = read_import(workspace, actor, text, feed)
    current = workspace.ledger.state(contract.feed).contract
    edits = describe_edit(current, contract) if contract != current else ()
    saved = (
        None if dry_run else save_contract(workspace, actor, contract, reason or f"Imported from {file.name}")
    )
    version = (saved.contract if saved else current).version
    if as_json:
        print_json({"feed": contract.feed, "version": version, "changes": edits, "left_out": left_out})
    else:
        for line in (*edits, *(f"Left out: {item}" for item in left_out)):
            print(printable(line))
        print(f"{contract.feed} {'is now' if version != current.version else 'stays'} at version {version}.")
    if saved and saved.awaits_approval:
        print(saved.summary, file=sys.stderr)
    if saved and saved.to_reprocess:
        run_reprocessing(workspace, saved.to_reprocess, as_json, deciding="")
    elif saved:
        from feedgate.actions.dispatch.channel import send_now

        send_now(workspace)


def _sureness(row: dict[str, object]) -> str:
    return f"{row['confidence']:.0%}" if "confidence" in row else ""
