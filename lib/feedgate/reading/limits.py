"""The largest input that is read. Anything past these gets a quick refusal."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    file_bytes: int = 20 * 1024**3
    unpacked_bytes: int = 50 * 1024**3
    columns: int = 5_000
    cell_bytes: int = 1024**2
    row_bytes: int = 32 * 1024**2
