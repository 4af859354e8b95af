"""`feedgate map`."""

from pathlib import Path
from typing import Annotated

import typer

from feedgate.cli.output import JsonOption, print_json, printable
from feedgate.core.errors import InvalidRequestError, NotFoundError


def map_schema(
    schema: Annotated[
        Path, typer.Argument(metavar="SCHEMA.json", help="A file of schemas/, or a dispatch's schema_json.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The dbt project, which may be new.")],
    target: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="A dbt model's YAML, or a contract, to map onto.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Where the target has several.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a feed's column mapping and its dbt staging model. Edits to earlier ones are kept."""
    from feedgate.mapping.dispatch_input import read_schema_json
    from feedgate.mapping.generating import generate
    from feedgate.mapping.targets import read_target

    def existing(path: str) -> str | None:
        return _read(out / path) if (out / path).exists() else None

    if model and not target:
        raise InvalidRequestError("--model chooses a model of --target, so it needs that too.")
    generated = generate(
        read_schema_json(_read(schema), _fetch),
        target=read_target(_read(target), model) if target else None,
        existing=existing,
    )
    changed = {path: text for path, text in generated.files.items() if text != existing(path)}
    _write(out, changed)
    if as_json:
        print_json({"written": list(changed), "notes": generated.notes, **generated.mapping.model_dump()})
        return
    for line in [*([f"Wrote {path}" for path in changed] or ["The files are up to date."]), *generated.notes]:
        print(printable(line))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidRequestError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidRequestError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _write(out: Path, files: dict[str, str]) -> None:
    """All are written before any is replaced, so that a full disk costs nobody their edits."""
    drafts = {out / path: out / f"{path}.part" for path in files}
    try:
        for draft, text in zip(drafts.values(), files.values(), strict=True):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(text, encoding="utf-8")
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InvalidRequestError(f"Could not write to {out}: {error.strerror}.") from None


def _fetch(location: str) -> str:
    if "://" not in location:
        return _read(Path(location))
    from feedgate.settings import load_settings
    from feedgate.store.opening import open_store

    folder, _, name = location.rpartition("/")
    if not (blob := open_store(folder, load_settings().s3).read(name)):
        raise NotFoundError(f"The dispatch refers to {location}, which does not exist.")
    return blob.data.decode()
