"""Chooses the separator and the quoting from the start of a file."""

import csv
import io
import re
from collections import Counter

from feedgate.core.errors import InvalidRequestError
from feedgate.reading.inference import family_of
from feedgate.reading.options import ReadOptions
from feedgate.reading.quoting import Quoting

SAMPLE_BYTES = 100_000  # Under the csv module's limit for one field.
_ROWS = 80
# How readily each is believed. The last few are common inside plain text.
_DELIMITERS = {
    "\t": 1.0, ";": 0.99, "|": 0.98, ",": 0.97, "\x1f": 1.0, "\x01": 1.0, "^": 0.7, "~": 0.7, ":": 0.5, " ": 0.5
}  # fmt: skip
_RARE = "^~: "
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?")
# A cell that another separator runs through, or that has been torn out of its quotes.
_TORN = re.compile(r"""[\t;|]|^"|^[^"]*"$|[^\d\s],\S|,[^\d\s]|,,|^,|,$|\.\d+,\d+\.""")
_LISTED_NAME = re.compile(r"[^,\d_]+(, [^,\d_]+)?")
_WHOLE_VALUE = re.compile(r"\w+://\S+|[\d/.T -]*\d:\d\d[\d:.]*( ?[AP]M|Z|[-+][\d:]+)?|([\da-fA-F]{2}:)+\w\w")


def choose_quoting(sample: str, options: ReadOptions, declared: str | None) -> Quoting:
    """`declared` is the separator that a `sep=` line names."""
    for name, mark in (("separator", options.delimiter), ("quote", options.quote)):
        if mark and (len(mark) > 1 or not mark.isascii() or mark in "\r\n\0"):
            raise InvalidRequestError(f"The {name} must be one ASCII character, not {mark!r}.")
    if options.delimiter and options.delimiter == options.quote:
        raise InvalidRequestError("The separator and the quote must be different characters.")
    given = options.delimiter or declared
    if not given and _is_one_column_with_commas(sample):
        given = ";"
    delimiters = [given] if given else [mark for mark in _DELIMITERS if mark in sample]
    candidates = [
        Quoting(delimiter, quote, _uses_backslash(sample, delimiter, quote))
        for delimiter in delimiters
        for quote in _quotes(sample, delimiter, options.quote)
        if quote != delimiter
    ]
    best, best_score = Quoting(given or ",", '"' if options.quote is None else options.quote), 0.0
    for candidate in candidates:
        belief = 1.0 if given else _DELIMITERS[candidate.delimiter]
        if belief > best_score and (score := belief * _score(sample, candidate, bool(given))) > best_score:
            best, best_score = candidate, score
    return best if best.quote != best.delimiter else Quoting(best.delimiter, "")


def _is_one_column_with_commas(sample: str) -> bool:
    """Where the separator is a semicolon, a lone column of `12,5` or `Berg, Anna` is saved without quotes."""
    header, *lines = sample.splitlines()[:_ROWS] or [""]
    if "," not in sample or any(mark in header for mark in ",#`") or any(mark in sample for mark in ';\t|"'):
        return False
    values = [line for line in lines if line]
    numbers = all(family_of(value) == "number" for value in values)
    return bool(header) and (numbers or all(_LISTED_NAME.fullmatch(value) for value in values))


def _quotes(sample: str, delimiter: str, given: str | None) -> list[str]:
    if given is not None:
        return [given]
    if "'" not in sample:
        return ['"']
    edge = re.escape(delimiter) + r"\r\n"
    single, double = (
        len(re.findall(rf"(?<![^{edge}]) ?{q}[^{q}\r\n]*{q}(?![^{edge}])", sample)) for q in "'\""
    )
    # A few values in apostrophes are text; a file that quotes with them does so throughout.
    header_quoted = re.match(rf"'[^'\r\n]*'[{edge}]", sample)
    return ["'", '"'] if single > double and header_quoted else ['"', "'"] if single > double else ['"']


def _uses_backslash(sample: str, delimiter: str, quote: str) -> bool:
    if not quote or "\\" + quote not in sample:
        return False
    data = sample.encode()
    doubled, escaped = (
        sum(map(len, Quoting(delimiter, quote, backslash).regular(data, False, len(data)).faults.values()))
        for backslash in (False, True)
    )
    return escaped < doubled


def _score(sample: str, quoting: Quoting, given: bool) -> float:
    """From 0 to 1: how evenly the rows split, and how whole their cells look."""
    reader = csv.reader(
        io.StringIO(sample, newline=""),
        delimiter=quoting.delimiter,
        quotechar=quoting.quote or None,
        quoting=csv.QUOTE_MINIMAL if quoting.quote else csv.QUOTE_NONE,
        escapechar="\\" if quoting.backslash and "\\" not in (quoting.delimiter, quoting.quote) else None,
        skipinitialspace=" " not in (quoting.delimiter, quoting.quote),
    )
    rows = [row for _, row in zip(range(_ROWS), filter(None, reader), strict=False)]
    rows = [row for row in rows if not row[0].startswith("#")] or rows
    widths = Counter(len(row) for row in rows if len(row) > 1 or given)
    if not widths:
        return 0.0
    width, even = max(widths.items(), key=lambda item: (item[1], item[0]))
    evenness = (even + (widths.total() - even) / 2) / len(rows)
    if not given and quoting.delimiter in _RARE and not _is_table(rows, width, quoting):
        return 0.0
    cells = [cell for row in rows[:: len(rows) // 20 + 1] for cell in row[:30]]
    torn = sum(bool(_TORN.search(cell)) for cell in cells) / len(cells)
    score = evenness * (1 - torn * 0.6) * (1 - 0.3 / width)
    if len(rows[0]) == 1 and not given:
        # Either a title, or the header of a single column with this mark in some of its values.
        return score * 0.8 if evenness > 0.5 or (even > 1 and width > 2) else 0.0
    return score


def _is_table(rows: list[list[str]], width: int, quoting: Quoting) -> bool:
    """For marks that prose, times and addresses contain: the rows must agree, and not be one value."""
    if len(rows) < 2 or sum(len(row) == width for row in rows) < 0.9 * len(rows) or len(rows[0]) != width:
        return False
    if _WHOLE_VALUE.fullmatch(quoting.delimiter.join(rows[-1])):
        return False
    if quoting.delimiter != " ":
        return True
    return (
        any(all(_NUMBER.fullmatch(row[n]) for row in rows[1:] if len(row) == width) for n in range(width))
        and width > 2
    )
