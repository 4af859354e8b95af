"""Recognises what is often sent under a CSV file's name."""

import re

from feedgate.reading.codes import Refusal

_OFFICE = re.compile(
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.{0,4000}?(\[Content_Types]\.xml|xl/work|_rels/|docProps/|opendocument)",
    re.S,
)
_SIGNATURES = [
    (re.compile(signature, re.S), code, kind)
    for signature, code, kind in (
        (rb"PK(\x03\x04|\x05\x06)", "archive", "a zip archive"),
        (rb"7z\xbc\xaf", "archive", "a 7z archive"),
        (rb"Rar!\x1a", "archive", "a RAR archive"),
        (rb"BZh\d1AY&SY", "archive", "packed with bzip2"),
        (rb"\xfd7zXZ", "archive", "packed with xz"),
        (rb".{257}ustar(\x00|  \x00)", "archive", "a tar archive"),
        (rb"\x1f\x8b\x08|\x28\xb5\x2f\xfd", "archive", "packed twice"),
        (rb"%PDF-", "not_csv", "a PDF document"),
        (rb"PAR1\x15", "not_csv", "a Parquet file"),
        (rb"SQLite format 3\x00", "not_csv", "an SQLite database"),
        (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "not_csv", "an image"),
        (rb"-----BEGIN PGP MESSAGE", "not_csv", "encrypted with PGP"),
        (rb"\{\\rtf", "not_csv", "a rich text document"),
    )
]
_HTML = re.compile(r"<(!doctype\s+html|html|head|body|table|title|meta|script|h1|div)(>|\s[^,;\t]*>)", re.I)
_XML = re.compile(r"<\?xml\s|<[\w:]+(\s[^<>]*)?>\s*<[\w:]+[\s>]")
_JSON = re.compile(r"""(\[\s*)?\{\s*("[^"\n]*"\s*:|}\s*$)|\[\s*(]\s*$|\[\s*["\d])""")
# Not NUL, which pads fixed-width exports, nor the controls that serve as separators or colours.
_CONTROLS = re.compile(r"[\x02-\x08\x0e-\x19]")


def refuse_other_bytes(head: bytes) -> None:
    if _OFFICE.match(head):
        raise Refusal("spreadsheet")
    for signature, code, kind in _SIGNATURES:
        if signature.match(head):
            raise Refusal(code, kind=kind)


def refuse_other_text(head: str) -> None:
    start = head[:4096].lstrip()
    if start.startswith("<"):
        if "urn:schemas-microsoft-com:office:spreadsheet" in start:
            raise Refusal("spreadsheet")
        if _HTML.match(start) or "<html" in start.lower():
            raise Refusal("web_page")
        if _XML.match(start):
            raise Refusal("not_csv", kind="an XML document, perhaps a server's error message")
    if _JSON.match(start):
        raise Refusal("not_csv", kind="JSON")
    controls = _CONTROLS.findall(start)
    if (len(controls) > len(start) / 50 and len(set(controls)) > 8) or start.startswith("\0"):
        raise Refusal("not_csv", kind="binary or encrypted data")
