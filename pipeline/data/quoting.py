"""Quotes for the scalars of `params.yaml` that mean their text but that YAML gives another type.

DVC sorts a mapping's keys, which fails for `{1: 1, gift: 0}`, and YAML reads the id `007` as 7.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from pipeline.files import write_text

_TEXT_TAGS = ("tag:yaml.org,2002:str", "tag:yaml.org,2002:merge")
# Numbers and booleans whose text survives parsing, in any letter case.
_CANONICAL = re.compile(r"(?i)(0|-?[1-9]\d*)(\.0)?|true|false")
# The settings under `data` whose values are ids or column names.
_TEXT_LISTS = ("guests", "names", "context", "categories", "text", "numbers")


def quote_text_scalars(params_file: Path) -> None:
    """Rewrite `params_file` if it has such scalars. Nothing else in it changes."""
    text = params_file.read_text(encoding="utf-8")
    spans = set()
    with suppress(YAMLError):  # Loading the file reports it.
        for node in _find_text_scalars(YAML().compose(text), (), set()):
            if node.value and node.tag not in _TEXT_TAGS:
                # A node begins at its anchor or tag, so count back from its end.
                spans.add((node.end_mark.index - len(node.value), node.end_mark.index))
    for start, end in sorted(spans, reverse=True):
        text = f'{text[:start]}"{text[start:end]}"{text[end:]}'
    if spans:
        write_text(params_file, text)


def _find_text_scalars(
    node: Node | None, key_path: tuple[object, ...], visited: set[int]
) -> Iterator[ScalarNode]:
    if id(node) in visited:
        return
    visited.add(id(node))
    is_data_setting = key_path[:1] == ("data",)
    if isinstance(node, SequenceNode) and is_data_setting and key_path[-1] in _TEXT_LISTS:
        yield from filter(_loses_text, node.value)
    elif isinstance(node, MappingNode):
        has_mixed_keys = len({key.tag for key, _ in node.value}) > 1
        for key, value in node.value:
            if _is_plain(key) and (has_mixed_keys or (is_data_setting and _loses_text(key))):
                yield key
            yield from _find_text_scalars(value, (*key_path, key.value), visited)


def _is_plain(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style


def _loses_text(node: Node) -> bool:
    return _is_plain(node) and not _CANONICAL.fullmatch(node.value)
