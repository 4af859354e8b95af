"""A local file as one side of a diff."""

import json
from pathlib import Path

from feedgate.contracts.checking import AMBIGUITIES
from feedgate.contracts.diff import Side
from feedgate.contracts.schema_document import side_of_document
from feedgate.core.errors import InvalidRequestError
from feedgate.reading.reader import profile_file


def side_of_file(path: Path, name: str) -> Side:
    """A data file or, if `name` ends in .json, a document like those in `schemas/`."""
    if name.lower().endswith(".json"):
        try:
            return side_of_document(json.loads(path.read_bytes()))
        except ValueError:
            raise InvalidRequestError(f"{name} is not JSON.") from None
    profile = profile_file(path)
    if errors := [error for error in profile.errors if error.code not in AMBIGUITIES]:
        raise InvalidRequestError(f"{name} cannot be compared. {errors[0].message}")
    return Side.of_file(profile)
