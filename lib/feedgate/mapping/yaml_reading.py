"""Reads YAML with libyaml, which is eight times quicker than the parser that keeps a file's layout."""

import re
from typing import Any

import yaml

TEXT_TAG = "tag:yaml.org,2002:str"
# A person who writes `name: 2024` or `null_words: [NULL]` means the text.
_TEXT_FIELDS = {"name", "key", "physicalName", "aliases", "null_words", "missingValues", "version"}
_TEXT_FIELDS |= {"columns", "feed_columns", "minimum", "maximum", "values", "pattern"}  # Of rules.
# Only YAML 1.1, which libyaml reads, makes booleans of `no` and `on`, 8 of `010` and 90 of `1:30`.
_MISREAD = re.compile(r"yes|no|on|off|=|[-+]?0[\d_]+|[-+]?[\d_]+:[\d:._]+", re.IGNORECASE)
_VALUES_A_CHARACTER = 10


def load(text: str) -> Any:
    """Raises `yaml.YAMLError` or `ValueError`."""
    loader = yaml.CSafeLoader(text)
    if (root := loader.get_single_node()) is None:
        return None
    waiting, room = [root], _VALUES_A_CHARACTER * len(text)
    while waiting:  # It meets a value as often as aliases repeat it, as every later step would.
        waiting += (inside := _prepared(waiting.pop()))
        if (room := room - len(inside)) < 0:
            raise ValueError("its aliases repeat too much of it")
    try:
        return loader.construct_document(root)
    except (AttributeError, LookupError):  # As PyYAML answers `!!timestamp soon`.
        raise ValueError("a value does not fit its tag") from None


def _prepared(node: yaml.Node) -> list[yaml.Node]:
    """Marks what is text, and gives the nodes inside this one."""
    if isinstance(node, yaml.ScalarNode):
        if _MISREAD.fullmatch(node.value):
            node.tag = TEXT_TAG
        return []
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    names = set()
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        if key.value in names:  # PyYAML would let the last one win.
            raise yaml.MarkedYAMLError(problem=f"duplicate key {key.value}", problem_mark=key.start_mark)
        names.add(key.value)
        if key.value in _TEXT_FIELDS:
            for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(item, yaml.ScalarNode) and item.value:
                    item.tag = TEXT_TAG
    return [part for pair in node.value for part in pair]
