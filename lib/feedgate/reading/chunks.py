"""Cuts text into chunks of whole rows, and finds the rows in a chunk."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from feedgate.reading.arrays import Integers
from feedgate.reading.codes import Refusal, binary_size
from feedgate.reading.lazy import lazy
from feedgate.reading.limits import Limits
from feedgate.reading.quoting import Inside, Quoting, last_line_end
from feedgate.reading.source import Source, count_line_ends

CHUNK_BYTES = 8 * 1024**2
_LARGEST_CHUNK_BYTES = 24 * 1024**2
_FEWEST_LINES = 8_000  # Each column of a chunk has a fixed cost, so long rows get larger chunks.
_MOST_LINES = 200_000
_TAIL_BYTES = 64 * 1024  # Held back, so that the last chunk has all that stands below the table.


class Row(NamedTuple):
    line: int
    cells: list[str]
    start: int  # Offsets in its chunk.
    end: int

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Chunk:
    data: bytes  # Regular text: see `quoting`.
    quoting: Quoting
    first_line: int
    line_count: int
    last: bool = False
    faults: dict[str, list[int]] = field(default_factory=dict)  # Each code's lines.
    share: float = 1.0  # Roughly what part of the file this is.
    inside: Inside | None = None  # Where it is known already.

    @property
    def unfinished(self) -> bool:
        return _is_unfinished(self.data)

    @lazy
    def _inside(self) -> Inside | None:
        return self.inside or self.quoting.inside(self.data)

    def _unquoted(self, offsets: Integers) -> Integers:
        """The indices of those offsets that are outside quotes."""
        return np.flatnonzero(~self._inside.at(offsets)) if self._inside else np.arange(len(offsets))

    @lazy
    def line_ends(self) -> Integers:
        """The offset of each line's last byte."""
        view = np.frombuffer(self.data, np.uint8)
        ends = view == 10
        if b"\r" in self.data:
            ends[:-1] |= (view[:-1] == 13) & ~ends[1:]
        ends[-1:] = True
        return np.flatnonzero(ends)

    @lazy
    def _closing_lines(self) -> Integers:
        """The lines, from 0, on which a row ends."""
        return np.append(self._unquoted(self.line_ends[:-1]), len(self.line_ends) - 1)

    @lazy
    def bounds(self) -> Integers:
        """Row n is `data[bounds[n]:bounds[n + 1]]`."""
        return np.append(0, self.line_ends[self._closing_lines] + 1) if self.data else np.zeros(1, np.int64)

    @lazy
    def row_lines(self) -> Integers:
        return np.append(0, self._closing_lines[:-1] + 1) + self.first_line

    @lazy
    def widths(self) -> Integers:
        """How many fields each row has."""
        delimiters = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord(self.quoting.delimiter))
        if self._inside:
            delimiters = delimiters[self._unquoted(delimiters)]
        return np.diff(np.searchsorted(delimiters, self.bounds)) + 1

    def row(self, index: int) -> Row:
        start, end = self.bounds[index : index + 2].tolist()
        return Row(int(self.row_lines[index]), self.quoting.cells(self.data[start:end]), start, end)

    def between(self, start: int, end: int) -> "Chunk":
        """The rows from one offset to another."""
        if (start, end) == (0, len(self.data)):
            return self
        data = self.data[start:end]
        first, count = (
            self.first_line + count_line_ends(self.data[:start]),
            count_line_ends(data) + _is_unfinished(data),
        )
        faults = {
            code: [n for n in lines if first <= n < first + count] for code, lines in self.faults.items()
        }
        return replace(self, data=data, first_line=first, line_count=count, faults=faults, inside=None)


def _is_unfinished(data: bytes) -> bool:
    return data[-1:] not in b"\r\n"


def cut_chunks(
    pieces: Iterator[bytes], source: Source, quoting: Quoting, limits: Limits, line: int
) -> Iterator[Chunk]:
    """Yields at least one chunk. `line` is the number of the line with which `pieces` start."""
    first_line = line
    held = [b""]
    size = ends = stuck_at = 0
    piece = next(pieces, None)
    while True:
        if piece:
            split_end = held[-1].endswith(b"\r") and piece.startswith(b"\n")
            held.append(piece)
            size, ends = size + len(piece), ends + count_line_ends(piece) - split_end
        piece = next(pieces, None)
        last = piece is None
        full = size >= (CHUNK_BYTES if ends >= _FEWEST_LINES else _LARGEST_CHUNK_BYTES) or ends >= _MOST_LINES
        if not last and (not full or size < 2 * stuck_at):
            continue
        final = last and not source.cut
        data, tail = (b"".join(held), b"") if final else _whole_lines(held, 0 if last else _TAIL_BYTES)
        regular = quoting.regular(data, final, limits.cell_bytes)
        rest = data[regular.used :] + tail
        count, ends = ends - (rest_ends := count_line_ends(rest)) + _is_unfinished(regular.data), rest_ends
        held, size, stuck_at = [rest], len(rest), 0 if regular.used else len(rest)
        if size > limits.row_bytes + _TAIL_BYTES:
            raise Refusal("row_too_long", [line + count], limit=binary_size(limits.row_bytes))
        if regular.used or last:
            faults = {code: [line + n for n in found] for code, found in regular.faults.items()}
            share = 1.0 if last and line == first_line else regular.used / source.bytes.projected_size
            used = replace(quoting, quote="") if regular.bare else quoting
            yield Chunk(regular.data, used, line, count, last, faults, share, regular.inside)
            line += count
        if last:
            return


def _whole_lines(pieces: list[bytes], spared: int) -> tuple[bytes, bytes]:
    """The lines that end before the last `spared` bytes, and the rest. The text is copied once."""
    tail = pieces.pop()
    while not (end := last_line_end(tail, max(0, len(tail) - spared))) and pieces:
        tail = pieces.pop() + tail
    return b"".join([*pieces, tail[:end]]), tail[end:]
