"""Every problem that reading can find, in words that a steward can forward to a partner."""

from collections.abc import Sequence
from typing import NamedTuple

from feedgate.core.problems import Problem, Severity
from feedgate.core.words import listed

LINES_KEPT = 10
_LINES_NAMED = 5
_LONGEST_VALUE = 200


class Code(NamedTuple):
    severity: Severity
    title: str
    message: str  # `{lines}` reads "line 4" or "lines 4, 7 and 20 more"; `{line}` is the first of them.


_AS_CSV = "Please export the table as CSV and send it again."
_IN_PARTS = "Please send it in smaller parts, or ask an admin to raise the limit."

CODES: dict[str, Code] = {
    "empty_file": Code(
        "error",
        "Empty file",
        "The file has no header and no rows. The export probably failed: please run it again.",
    ),
    "unreadable_file": Code("error", "File cannot be opened", "The file could not be read: {cause}."),
    "file_too_large": Code(
        "error", "File too large", "The file is {size}, and the limit is {limit}. " + _IN_PARTS
    ),
    "unpacked_too_large": Code(
        "error", "Too large when unpacked", "The file unpacks to more than the limit of {limit}. " + _IN_PARTS
    ),
    "too_many_columns": Code(
        "error",
        "Too many columns",
        "Line {line} has more than the limit of {limit:,} columns. Please check that each row ends with a "
        "line break, or send fewer columns.",
    ),
    "cell_too_long": Code(
        "error",
        "Cell too long",
        "A cell on {lines} is longer than the limit of {limit}. Please shorten it, or ask an admin to raise "
        "the limit.",
    ),
    "row_too_long": Code(
        "error",
        "Row too long",
        "The row on line {line} is longer than the limit of {limit}. Please check that each row ends with a "
        "line break.",
    ),
    "spreadsheet": Code(
        "error",
        "Spreadsheet, not CSV",
        "The file is a spreadsheet or another office document. Renaming it does not convert it: please use "
        "Save As and choose CSV UTF-8.",
    ),
    "archive": Code(
        "error",
        "Archive, not CSV",
        "The file is {kind}. Please send the CSV file itself, either plain or packed once with gzip or zstd.",
    ),
    "web_page": Code(
        "error",
        "Web page, not CSV",
        "The file is an HTML page, often the error or sign-in page of a download that failed. " + _AS_CSV,
    ),
    "not_csv": Code("error", "Not a CSV file", "The file is {kind}, not CSV text. " + _AS_CSV),
    "cut_off_archive": Code(
        "error",
        "Cut-off compressed file",
        "The {kind} data stops before its end, so the upload was probably cut off. Please send the file again.",
    ),
    "damaged_archive": Code(
        "error",
        "Damaged compressed file",
        "The {kind} data is damaged and cannot be unpacked. Please pack the file and send it again.",
    ),
    "bad_encoding": Code(
        "error",
        "Unreadable characters",
        "There are bytes on {lines} that are not {encoding} text. Please save the whole file as UTF-8, or set "
        "the encoding that it uses.",
    ),
    "assumed_encoding": Code(
        "notice",
        "Read as Windows-1252",
        "The file is not UTF-8, and was read as Windows-1252 (Western European). If its accents look wrong, "
        "set the encoding that it uses.",
    ),
    "missing_header": Code(
        "error",
        "Missing header",
        "Line {line} looks like data, not column names, so the header is probably missing. Please add it, or "
        "set the feed to have no header.",
    ),
    "duplicate_column": Code(
        "error",
        "Column name used twice",
        "The name “{column}” appears at positions {positions} of the header on line {line}. Please give each "
        "column its own name.",
    ),
    "repeated_header": Code(
        "error",
        "Header repeated",
        "The header appears again on {lines}, as it does when files are joined. Please keep only the first.",
    ),
    "unnamed_column": Code(
        "warning",
        "Column without a name",
        "Column {position} has values but no name on line {line}, so it is called “{column}”. Please name it.",
    ),
    "no_rows": Code("warning", "No rows", "The file has a header but no rows."),
    "short_row": Code(
        "error",
        "Too few fields",
        "Line {line} has {found} of {width} fields{others}. Please keep the separator for each empty cell, "
        "and put quotes around any cell with a line break.",
    ),
    "long_row": Code(
        "error",
        "Too many fields",
        "Line {line} has {found} fields where {width} are expected{others}. Please put quotes around any cell "
        "that contains the separator.",
    ),
    "cut_off": Code(
        "error",
        "Cut-off file",
        "Line {line} {state} and no line ending, so the upload was probably cut off. Please send the file again.",
    ),
    "open_quote": Code(
        "error",
        "Quote not closed",
        "A quote opens a cell on {lines} and is not closed at the cell's end. Please close it, and write any "
        "quote inside a cell twice.",
    ),
    "stray_quote": Code(
        "warning",
        "Stray quotes",
        "A cell on {lines} starts with a quote and has more that are not doubled. They were kept as text.",
    ),
    "title_rows": Code("notice", "Lines above the table", "Left out {lines}, above the table."),
    "units_row": Code(
        "warning", "Row of units", "Left out line {line}, which has units or dashes, not data."
    ),
    "total_row": Code("warning", "Row of totals", "Left out {lines}: totals below the data."),
    "possible_total": Code(
        "warning",
        "Possible row of totals",
        "Line {line} is labelled like a total, but it is not the sum of the rows above, so it was kept as "
        "data. If it is a total, please remove it.",
    ),
    "footer_rows": Code("warning", "Lines below the table", "Left out {lines}: notes below the table."),
    "blank_rows": Code("notice", "Empty rows", "Left out {lines}, with no values."),
    "trailing_separator": Code(
        "notice", "Extra separators", "Extra separators make empty fields with no name. They were left out."
    ),
    "trimmed_spaces": Code(
        "notice", "Spaces around values", "Spaces before or after a value were removed on {lines}."
    ),
    "joined_accents": Code(
        "notice",
        "Separate accents",
        "Accents stored apart from their letters were joined to them (Unicode NFC) on {lines}.",
    ),
    "hidden_characters": Code(
        "warning",
        "Hidden characters",
        "“{column}” has no-break spaces, zero-width or control characters on {lines}. They were kept, so these "
        "cells will not match text that looks the same.",
    ),
    "ambiguous_date_order": Code(
        "error",
        "Day or month first?",
        "The dates in “{column}” can be read as {readings}, and no value settles it. Choose the order, or ask "
        "for dates written as YYYY-MM-DD.",
    ),
    "ambiguous_decimal_mark": Code(
        "error",
        "Decimal point or comma?",
        "In “{column}”, the mark before the last three digits could separate decimals or thousands, and no "
        "value settles it. Choose the decimal mark, point or comma, or ask for no thousands marks.",
    ),
    "mixed_types": Code(
        "warning",
        "Almost one type",
        "“{column}” holds {kind} except on {lines} ({cause}), so it was read as text. {remedy}",
    ),
    "units_in_cells": Code(
        "warning",
        "Units beside numbers",
        "“{column}” holds numbers with a unit or with different currencies, so it was read as text. Please put "
        "the unit in the column's name, or in a column of its own.",
    ),
    "currency_symbol": Code(
        "notice",
        "Currency symbol",
        "The amounts in “{column}” carry the symbol {unit}, and were read as numbers.",
    ),
    "whole_decimals": Code(
        "notice",
        "Whole numbers with a point",
        "“{column}” holds whole numbers written with a decimal point and a zero, and was read as decimal.",
    ),
    "shortened_numbers": Code(
        "warning",
        "Numbers shortened by a spreadsheet",
        "“{column}” has long numbers shaped like 9.99999E+99, whose last digits a spreadsheet has probably "
        "dropped. Please format the column as text before exporting it.",
    ),
    "serial_dates": Code(
        "warning",
        "Dates as serial numbers",
        "“{column}” seems to hold a spreadsheet's serial numbers for dates, and was read as numbers. Please "
        "format the column as dates before exporting it.",
    ),
    "two_digit_years": Code(
        "notice", "Two-digit years", "“{column}” has two-digit years, which were read as 1969 to 2068."
    ),
}

TITLES: dict[str, str] = {name: code.title for name, code in CODES.items()}


def problem(
    code: str,
    lines: Sequence[int] = (),
    *,
    count: int | None = None,
    column: str | None = None,
    values: Sequence[str] = (),
    choices: Sequence[str] = (),
    **details: object,
) -> Problem:
    """`details` fill the code's message. None of them may come from a cell."""
    count = count or len(lines) or 1
    line = lines[0] if lines else None
    others = f" (also {name_lines(lines[1:], count - 1)})" if count > 1 else ""
    severity, _, template = CODES[code]
    name = column and shortened([column])[0]
    message = template.format(
        line=line, lines=name_lines(lines, count), others=others, column=name, **details
    )
    kept = tuple(lines[:LINES_KEPT])
    return Problem(code, severity, message, line, column, count, kept, shortened(values), tuple(choices))


def name_lines(lines: Sequence[int], count: int) -> str:
    named = [str(line) for line in lines[:_LINES_NAMED]]
    if count > len(named):
        named.append(f"{count - len(named):,} more")
    return ("line " if count == 1 else "lines ") + listed(named, len(named))


def shortened(values: Sequence[str]) -> tuple[str, ...]:
    """The first few values, each cut to a length that keeps a stored profile small."""
    return tuple(v if len(v) <= _LONGEST_VALUE else v[:_LONGEST_VALUE] + "…" for v in values[:LINES_KEPT])


def binary_size(size: float) -> str:
    """In binary units, in which the limits are round numbers."""
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"


class Refusal(Exception):
    """Stops the reading. It never leaves this package: callers get its problem in a profile."""

    def __init__(self, code: str, lines: Sequence[int] = (), **details: object) -> None:
        self.problem = problem(code, lines, count=None, column=None, values=(), choices=(), **details)
        super().__init__(self.problem.message)
