"""Reads a file as its contract says, and writes its clean Parquet."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from feedgate.contracts.model import Contract
from feedgate.core.errors import FeedgateError
from feedgate.intake.workspace import Workspace
from feedgate.reading.options import OutputColumn
from feedgate.reading.reader import Reading, read_file


def read_under(
    workspace: Workspace, contract: Contract, path: Path, *, partial: bool = False, for_parquet: bool = False
) -> AbstractContextManager[Reading]:
    return read_file(
        path, contract.read, contract.expected(), workspace.limits, partial=partial, for_parquet=for_parquet
    )


@contextmanager
def read_stored(
    workspace: Workspace, contract: Contract, key: str, *, for_parquet: bool = False
) -> Iterator[Reading]:
    with (
        workspace.store.fetch(key) as path,
        read_under(workspace, contract, path, for_parquet=for_parquet) as reading,
    ):
        yield reading


def write_clean(reading: Reading, contract: Contract, destination: Path) -> Path:
    """Every column of the contract, under its key. One that the file lacks is null."""
    if reading.profile.errors:
        raise FeedgateError(
            f"The file no longer reads as it did when it passed: {reading.profile.errors[0].message}"
        )
    matched = contract.match([column.name for column in reading.profile.columns])
    positions = {column.key: position for position, column in matched.items()}
    reading.write_parquet(
        destination, [OutputColumn(c.key, c.type, positions.get(c.key)) for c in contract.columns]
    )
    return destination
