"""Brings any quoting to the regular kind, in which every quote opens a cell, closes it or is doubled.

In regular text, a byte is inside a cell's quotes when an odd number of quotes come before it. That lets
blocks be cut, checked and parsed without a loop in Python.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from feedgate.reading.arrays import CACHED_BYTES, Bytes, Hashes, Integers, Mask
from feedgate.reading.source import count_line_ends

_BACKSLASH = ord("\\")


def _bits(view: Bytes, *marks: str) -> list[Hashes]:
    """For each of `marks`, one bit for each byte, set where it is one of those characters."""
    packed = [np.zeros(len(view) // 64 * 8 + 8, np.uint8) for _ in marks]
    for start in range(0, len(view), CACHED_BYTES):
        strip = view[start : start + CACHED_BYTES]
        for bits, (first, *others) in zip(packed, map(str.encode, marks), strict=True):
            found = strip == first
            for other in others:
                found |= strip == other
            bits[start // 8 : (start + len(strip) + 7) // 8] = np.packbits(found, bitorder="little")
    return [bits.view("<u8") for bits in packed]


class Inside:
    """Which bytes are within quotes, the opening one included. Bits make this cost the same for any text."""

    def __init__(self, quotes: Hashes) -> None:
        bits = quotes.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            bits ^= bits << np.uint64(shift)
        bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> np.uint64(63))
        self.bits = bits

    def at(self, offsets: Integers) -> Mask:
        return (self.bits.view(np.uint8).take(offsets >> 3) >> (offsets & 7).astype(np.uint8) & 1).view(
            np.bool_
        )

    @property
    def ends_open(self) -> bool:
        return bool(self.bits[-1] >> np.uint64(63))

    def last_row_end(self, data: bytes) -> int:
        """The offset just past the last line end that is not within quotes, or 0."""
        view = np.frombuffer(data, np.uint8)
        for start in reversed(range(0, len(view), CACHED_BYTES)):
            (ends,) = _bits(view[start : start + CACHED_BYTES], "\n\r")
            ends &= ~self.bits[start // 64 :][: len(ends)]
            if len(words := np.flatnonzero(ends)):
                return start + 64 * int(words[-1]) + int(ends[words[-1]]).bit_length()
        return 0


@dataclass(slots=True)
class Regular:
    data: bytes  # Whole rows, on the same lines as they were.
    used: int  # How many bytes of the input they stand for.
    faults: dict[str, list[int]] = field(default_factory=dict)  # Each code's lines, from 0.
    inside: Inside | None = None  # Where it is known already.
    bare: bool = False  # Its quotes are all plain text.


def last_line_end(data: bytes, before: int) -> int:
    """The offset just past the last line end that starts before `before`, or 0."""
    feed = data.rfind(b"\n", 0, before)
    end = max(feed, data.rfind(b"\r", feed + 1, before)) + 1
    return end + 1 if end and data[end - 1 : end + 1] == b"\r\n" else end


@dataclass(frozen=True)
class Quoting:
    delimiter: str
    quote: str = '"'  # Empty where quotes are plain text.
    backslash: bool = False  # A quote inside a cell is written \" and not "".

    def inside(self, data: bytes) -> Inside | None:
        """None where there are no quotes."""
        return Inside(*_bits(np.frombuffer(data, np.uint8), self.quote)) if self.has_quotes(data) else None

    def has_quotes(self, data: bytes) -> bool:
        return bool(self.quote) and self.quote.encode() in data

    def regular(self, data: bytes, final: bool, longest_cell: int) -> Regular:
        """`data` is whole lines. Unless it is `final`, a row whose quote is still open is left unused."""
        if not self.has_quotes(data):
            return Regular(data, len(data))
        if self.backslash and b"\\" in data:
            quick = self._unescaped(data, final, longest_cell)
        elif inside := self._checked(data):
            end = self._end_of_whole_rows(data, inside, final, longest_cell)
            quick = None if end is None else Regular(data[:end], end, inside=inside)
        else:
            quick = self._quickly_mended(data)
        return quick or self._repaired(data, final, longest_cell)

    def _end_of_whole_rows(self, data: bytes, inside: Inside, final: bool, longest_cell: int) -> int | None:
        """None where a quote is open for good."""
        if not inside.ends_open:
            return len(data)
        may_close = not final and len(data) - data.rfind(self.quote.encode()) <= longest_cell
        return inside.last_row_end(data) if may_close else None

    def _unescaped(self, data: bytes, final: bool, longest_cell: int) -> Regular | None:
        """None unless doubling each escaped quote makes the text regular."""
        view, quote = np.frombuffer(data, np.uint8).copy(), ord(self.quote)
        slashes = np.flatnonzero(view == _BACKSLASH)
        starts_run = np.diff(slashes, prepend=-2) > 1
        escapes = slashes[(slashes - np.maximum.accumulate(slashes * starts_run)) % 2 == 0]
        escapes = escapes[escapes + 1 < len(view)]
        of_quotes, of_slashes = (escapes[view[escapes + 1] == byte] for byte in (quote, _BACKSLASH))
        view[of_quotes] = quote
        doubled = view.tobytes()
        # In a cell, the first of two quotes leaves it. Outside one, a backslash is plain text.
        if not (inside := self._checked(doubled)) or inside.at(of_quotes).any():
            return None
        if (end := self._end_of_whole_rows(doubled, inside, final, longest_cell)) is None:
            return None
        if len(dropped := of_slashes[inside.at(of_slashes) & (of_slashes < end)]):
            return Regular(np.delete(view[:end], dropped).tobytes(), end)
        return Regular(doubled[:end], end, inside=inside)

    def _quickly_mended(self, data: bytes) -> Regular | None:
        """The two habits that can run through a whole large file, where a loop over rows would be slow."""
        view = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(view == ord(self.quote))
        before = view.take(quotes - 1, mode="clip")
        if quotes[0] and not np.isin(before, list(f"{self.delimiter}\r\n \t".encode())).any():
            return Regular(data, len(data), bare=True)  # As in 5" pipe: no quote opens a cell.
        spaces = quotes[::2][before[::2] == ord(" ")] - 1
        spaces = spaces[view.take(spaces - 1, mode="clip") == ord(self.delimiter)]
        if self.delimiter == " " or not len(spaces) or len(quotes) % 2:
            return None
        unspaced = np.delete(view, spaces).tobytes()
        inside = self._checked(unspaced)
        return Regular(unspaced, len(data), inside=inside) if inside else None

    def _checked(self, data: bytes) -> Inside | None:
        """None unless the text is regular: no quote touches the text of a bare cell."""
        view = np.frombuffer(data, np.uint8)
        quotes, allowed = _bits(view, self.quote, self.delimiter + ("\n\r" if b"\r" in data else "\n"))
        inside = Inside(quotes)
        allowed |= quotes
        allowed |= inside.bits
        allowed[len(data) >> 6] |= np.uint64(1 << (len(data) & 63))
        one, last = np.uint64(1), np.uint64(63)
        beside = quotes << one | quotes >> one
        beside[1:] |= quotes[:-1] >> last
        beside[:-1] |= quotes[1:] << last
        return None if (beside & ~allowed).any() else inside

    def _pattern(self, template: str) -> re.Pattern[bytes]:
        inside = r"(?:[^Q\\]++|\\.|QQ)*+" if self.backslash else "[^Q]*+(?:QQ[^Q]*+)*+"
        padding = "[" + " \t".replace(self.delimiter, "") + "]*+"
        text = template.replace("INSIDE", inside).replace("PAD", padding)
        marks = {"Q": self.quote or "\n", "D": self.delimiter}
        return re.compile(re.sub("[QD]", lambda m: rf"\x{ord(marks[m[0]]):02x}", text).encode(), re.S)

    @cached_property
    def _regular_rows(self) -> re.Pattern[bytes]:
        cell = r"(?:Q[^Q\\]*+Q|[^QD\r\n]*+)" if self.backslash else r"(?:QINSIDEQ|[^QD\r\n]*+)"
        return self._pattern(rf"(?:[^Q\r\n]*+[\r\n]|{cell}(?:D{cell})*+[\r\n])*+")

    @cached_property
    def _quoted_cell(self) -> re.Pattern[bytes]:
        return self._pattern(r"PADQ(INSIDE)(?:(Q)PAD(D|[\r\n]|\Z)?)?")

    @cached_property
    def _bare_cell(self) -> re.Pattern[bytes]:
        return self._pattern(r"([^D\r\n]*+)(D|[\r\n]|\Z)")

    def _repaired(self, data: bytes, final: bool, longest_cell: int) -> Regular:
        quote, delimiter = self.quote.encode(), self.delimiter.encode()
        parts: list[bytes] = []
        faults: list[tuple[str, int]] = []
        at = 0
        while at < len(data):
            row_start = _must_match(self._regular_rows, data, at).end()
            parts.append(data[at:row_start])
            at, row, ending = row_start, [], delimiter
            while ending == delimiter:
                quoted = self._quoted_cell.match(data, at)
                if quoted and quoted[3] is not None:
                    inside, ending, at = quoted[1], quoted[3], quoted.end()
                    if self.backslash:
                        inside = re.sub(
                            rb"\\([\\" + quote + b"])", lambda m: m[1].replace(quote, 2 * quote), inside
                        )
                    row += [quote, inside, quote, ending]
                    continue
                if quoted and not quoted[2] and not final and len(data) - at <= longest_cell:
                    return _finished(data, parts, row_start, [f for f in faults if f[1] < row_start])
                bare = _must_match(self._bare_cell, data, at)
                text, ending = bare.groups()
                if quoted:
                    text = text.strip()
                    faults.append(("open_quote" if text.count(quote) % 2 else "stray_quote", at))
                    if text.count(quote) % 2 == 0 and text.endswith(quote):
                        text = text[1:-1]
                row += [quote + text.replace(quote, 2 * quote) + quote if quote in text else text, ending]
                at = bare.end()
            parts.append(b"".join(row))
        return _finished(data, parts, len(data), faults)

    def cells(self, row: bytes) -> list[str]:
        """The trimmed cells of one regular row."""
        text = row.decode().rstrip("\r\n")
        if not self.quote or self.quote not in text:
            return [cell.strip() for cell in text.split(self.delimiter)]
        first, *parts = text.split(self.quote)
        cells = first.split(self.delimiter)
        pieces: list[str] = []
        for inside, after in zip(parts[::2], [*parts[1:-1:2], parts[-1] + self.delimiter], strict=True):
            pieces.append(inside)
            if after:  # Nothing between two quotes means a doubled one.
                cells[-1:] = [self.quote.join(pieces), *after.split(self.delimiter)[1:]]
                pieces.clear()
        return [cell.strip() for cell in cells[:-1]]


def _must_match(pattern: re.Pattern[bytes], data: bytes, at: int) -> re.Match[bytes]:
    match = pattern.match(data, at)
    assert match, "The pattern also matches nothing."
    return match


def _finished(data: bytes, parts: list[bytes], used: int, faults: list[tuple[str, int]]) -> Regular:
    regular = Regular(b"".join(parts), used)
    line = counted = 0
    for code, offset in faults:
        line += count_line_ends(data[counted:offset])
        counted = offset
        lines = regular.faults.setdefault(code, [])
        if line not in lines[-1:]:
            lines.append(line)
    return regular
