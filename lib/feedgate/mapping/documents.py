"""YAML and JSON in which text stays text."""

import io
import json
import re
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter

from feedgate.core.errors import InvalidRequestError
from feedgate.core.record import explain
from feedgate.mapping import yaml_reading

Tree = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

LONGEST_DOCUMENT = 16 * 1024**2  # Characters.

# dbt reads YAML 1.1, in which `no` and `on` are booleans and `1:30` is a number.
_SAFE_UNQUOTED = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z_]([\w ./-]*[\w.])?", re.I | re.A)


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return type(data) in (dict, list) or super().ignore_aliases(data)

    def represent_text(self, text: str) -> ScalarNode:
        style = None if _SAFE_UNQUOTED.fullmatch(text) else '"'
        return self.represent_scalar(yaml_reading.TEXT_TAG, text, style=style)


_Representer.add_representer(str, _Representer.represent_text)


def parse(text: str, what: str, *, keep_layout: bool = False) -> Tree:
    """YAML or JSON. `what` names it in errors. With `keep_layout`, `to_yaml` writes its comments back."""
    if len(text) > LONGEST_DOCUMENT:
        raise InvalidRequestError(f"{what} is longer than the limit of {LONGEST_DOCUMENT:,} characters.")
    text = text.removeprefix("\ufeff")
    try:
        if keep_layout:
            tree = _editor().load(text)
        else:
            tree = json.loads(text) if text.lstrip().startswith("{") else yaml_reading.load(text)
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"{what} is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except (MarkedYAMLError, yaml.MarkedYAMLError) as error:
        last = text.count("\n")  # libyaml puts the end of the text on a line of its own.
        where = f" at line {min(error.problem_mark.line, last) + 1}" if error.problem_mark else ""
        raise InvalidRequestError(f"{what} is not valid YAML{where}: {error.problem}.") from None
    except (YAMLError, yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InvalidRequestError(f"{what} could not be read: {' '.join(str(error).split())}.") from None
    if not isinstance(tree, dict):
        raise InvalidRequestError(f"{what} must be a YAML or JSON document of named fields.")
    return tree


def validated(model: type[Model], tree: object, what: str) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise InvalidRequestError(f"{what} is not valid: {explain(error)}.") from None


def to_yaml(tree: Tree) -> str:
    text = io.StringIO()
    _editor().dump(tree, text)
    return text.getvalue()


def to_json(tree: Tree) -> str:
    return json.dumps(tree, indent=2, ensure_ascii=False) + "\n"


def filled(**fields: Any) -> Tree:
    """The fields that have something to say."""
    return {name: value for name, value in fields.items() if value}


def _editor() -> YAML:
    editor = YAML()
    editor.Representer = _Representer
    editor.preserve_quotes = True
    editor.width = LONGEST_DOCUMENT
    editor.indent(mapping=2, sequence=4, offset=2)
    return editor
