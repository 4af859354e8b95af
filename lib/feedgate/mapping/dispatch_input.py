"""A schema document as the inputs of a workflow dispatch, and back."""

import base64
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from feedgate.core.errors import InvalidRequestError
from feedgate.mapping.documents import LONGEST_DOCUMENT, Tree, parse

INPUT_LIMIT = 65_535  # GitHub's, in characters, for all inputs together.
WHAT = "The schema document"

_PACKED = "packed_schema"
_LOCATION = "schema_location"
_HEADING = ("source_system", "table_name", "feed", "contract_version", "delivery_id")


def dispatch_inputs(document: Mapping[str, Any], correlation_id: str, *, location: str) -> dict[str, str]:
    """The four inputs. `location` is the URL of the document in the store.

    `schema_json` is always a JSON object with `correlation_id`. It holds the document as it is, or else
    packed, or else its location: the first of these that fits.
    """
    for form in _forms(document, location):
        inputs = {
            "source_system": document["source_system"],
            "table_name": document["table_name"],
            "schema_json": _dense({**form, "correlation_id": correlation_id}),
            "s3_file_path": document["file_path"],
        }
        # GitHub does not say how it counts, so this counts the most it could: names and escapes too.
        if len(json.dumps(inputs)) <= INPUT_LIMIT:
            return inputs
    raise InvalidRequestError(
        f"The dispatch is over GitHub's {INPUT_LIMIT:,} characters even with no schema."
    )


def read_schema_json(text: str, fetch: Callable[[str], str]) -> Tree:
    """The document in any form of `schema_json`, or in a file of `schemas/`. `fetch` reads a location."""
    sent = parse(text, WHAT)
    sent.pop("correlation_id", None)
    if _PACKED in sent:
        return parse(_unpack(sent[_PACKED]), WHAT)
    if _LOCATION not in sent:
        return sent
    stored = parse(fetch(str(sent[_LOCATION])), WHAT)
    if stored.get("feed") != sent.get("feed"):
        raise InvalidRequestError(f"{WHAT} at {sent[_LOCATION]} is not that of {sent.get('feed')}.")
    return stored


def form_of(schema_json: str) -> Literal["full", "compact", "reference"]:
    sent = json.loads(schema_json)
    return "compact" if _PACKED in sent else "reference" if _LOCATION in sent else "full"


def _forms(document: Mapping[str, Any], location: str) -> Iterator[Mapping[str, Any]]:
    yield document
    heading = {name: document[name] for name in _HEADING if name in document}
    yield heading | {_PACKED: base64.b64encode(zlib.compress(_dense(document).encode(), 9)).decode()}
    yield heading | {_LOCATION: location}


def _dense(tree: Mapping[str, Any]) -> str:
    return json.dumps(tree, separators=(",", ":"))


def _unpack(packed: Any) -> str:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(packed), LONGEST_DOCUMENT + 1).decode()
    except (TypeError, ValueError, zlib.error):
        raise InvalidRequestError(f"{WHAT} is damaged in {_PACKED}. Send the dispatch again.") from None
