"""YAML and JSON in which text stays text."""

import io
import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.representer import RoundTripRepresenter

from feedgate.core.errors import InvalidRequestError
from feedgate.core.record import explain

Tree = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)

LONGEST_DOCUMENT = 16 * 1024**2  # Characters.

_TEXT_TAG = "tag:yaml.org,2002:str"
_TEXT_FIELDS = {"name", "key", "physicalName", "aliases", "null_words", "missingValues", "version"}
_TEXT_FIELDS |= {"columns", "feed_columns", "minimum", "maximum", "values", "pattern"}  # Of rules.
# dbt reads YAML 1.1, in which `no` and `on` are booleans and `1:30` is a number.
_SAFE_UNQUOTED = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z_]([\w ./-]*[\w.])?", re.I | re.A)


class _Constructor(SafeConstructor):
    """A person who writes `name: 2024` or `null_words: [NULL]` means the text."""

    def construct_mapping(self, node: MappingNode, deep: bool = False) -> Any:
        for key, value in node.value:
            if isinstance(key, ScalarNode) and key.value in _TEXT_FIELDS:
                for item in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(item, ScalarNode) and item.value:
                        item.tag = _TEXT_TAG
        return super().construct_mapping(node, deep)


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return type(data) in (dict, list) or super().ignore_aliases(data)

    def represent_text(self, text: str) -> ScalarNode:
        return self.represent_scalar(_TEXT_TAG, text, style=None if _SAFE_UNQUOTED.fullmatch(text) else '"')


_Representer.add_representer(str, _Representer.represent_text)


def parse(text: str, what: str, *, keep_layout: bool = False) -> Tree:
    """YAML or JSON. `what` names it in errors. With `keep_layout`, `to_yaml` writes its comments back."""
    if len(text) > LONGEST_DOCUMENT:
        raise InvalidRequestError(f"{what} is longer than the limit of {LONGEST_DOCUMENT:,} characters.")
    text = text.removeprefix("\ufeff")
    try:
        if text.lstrip().startswith("{") and not keep_layout:
            tree = json.loads(text)
        else:
            tree = (_editor() if keep_layout else _reader()).load(text)
    except json.JSONDecodeError as error:
        raise InvalidRequestError(f"{what} is not valid JSON at line {error.lineno}: {error.msg}.") from None
    except MarkedYAMLError as error:
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidRequestError(f"{what} is not valid YAML{where}: {error.problem}.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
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


def _reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


def _editor() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.width = LONGEST_DOCUMENT
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
