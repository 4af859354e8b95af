"""A file's bytes, a piece at a time, unpacked where its first bytes show gzip or zstd."""

from collections.abc import Callable, Generator, Iterator
from io import BufferedReader
from pathlib import Path

import pyarrow as pa

from feedgate.core.problems import Problem
from feedgate.reading.codes import Refusal, binary_size, problem

PIECE_BYTES = 1024**2
_CAREFUL_BYTES = 8 * 1024
_SIGNS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x50\x2a\x4d\x18": "zstd"}


class Unpacker:
    """One reading of a file from its start. The attributes are final once `pieces` has ended."""

    def __init__(self, path: Path, limit: int) -> None:
        self._path, self._limit = path, limit
        self.compression: str | None = None
        self.broken: Problem | None = None  # Why compressed data stopped early.
        self.size = 0  # Of the pieces so far.
        self.projected_size = 1.0  # Of them all.

    def pieces(self, look_ahead: bool = True) -> Generator[bytes, None, None]:
        with self._path.open("rb") as file:
            start, stored = file.peek(4), self._path.stat().st_size
            self.compression = next((name for sign, name in _SIGNS.items() if start.startswith(sign)), None)
            for piece in (
                self._unpacked(file) if self.compression else iter(lambda: file.read(PIECE_BYTES), b"")
            ):
                self.size += len(piece)
                self.projected_size = max(1, self.size * stored / file.tell())
                if self.compression and self.size > self._limit:
                    raise Refusal("unpacked_too_large", limit=binary_size(self._limit))
                if self.compression and look_ahead and self.projected_size > self._limit:
                    # Unpacking alone is many times quicker than reading, so the refusal comes sooner.
                    look_ahead = False
                    for _ in Unpacker(self._path, self._limit).pieces(look_ahead=False):
                        pass
                yield piece

    def _unpacked(self, file: BufferedReader) -> Iterator[bytes]:
        read, failures = _opened(file, self.compression)
        parts: list[bytes] = []
        held = 0
        try:
            # A read that fails returns nothing, so short reads at first save the most of a cut-off file.
            while part := read(_CAREFUL_BYTES if self.size < 16 * PIECE_BYTES else PIECE_BYTES):
                parts.append(part)
                if (held := held + len(part)) >= PIECE_BYTES:
                    yield b"".join(parts)
                    parts, held = [], 0
        except failures as error:
            if getattr(error, "errno", None) or "Allocation" in str(error):  # The machine's fault.
                raise
            cut = isinstance(error, EOFError) or "Truncated" in str(error)
            self.broken = problem("cut_off_archive" if cut else "damaged_archive", kind=self.compression)
        yield b"".join(parts)


def _opened(
    file: BufferedReader, kind: str | None
) -> tuple[Callable[[int], bytes], tuple[type[Exception], ...]]:
    """How to read unpacked bytes, and the errors that bad data raises."""
    if kind == "zstd":
        return pa.CompressedInputStream(file, kind).read, (OSError,)
    from isal import igzip, isal_zlib  # Three times as fast as zlib.

    return igzip.open(file).read, (OSError, EOFError, isal_zlib.error)  # type: ignore[no-untyped-call, return-value]
