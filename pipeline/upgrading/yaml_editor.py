"""Edits of a YAML document that change only the text of the edited entry.

Loading and dumping a document would normalize the indentation and spacing of all its lines.
"""

import io
import json
import re
import textwrap
import warnings
from copy import deepcopy
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.error import YAMLWarning

from pipeline.errors import RecmillError
from pipeline.strict import dotted

type KeyPath = tuple[str | int, ...]

_MISSING = object()


class ConflictError(RecmillError):
    """A migration cannot be applied without overriding an edit of the user's."""


@dataclass
class _Node:
    """A node's range in the text. The children of a mapping alternate between key and value."""

    event: Any
    start: int
    end: int
    children: list[_Node] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style


class YamlEditor:
    """Each edit is idempotent, and is described in `changes` if it changed `text`."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        self.changes: list[str] = []
        try:
            self._data = _load_yaml(text)
        except (YAMLError, ValueError) as error:
            raise RecmillError(f"{name} is not valid YAML: {_describe_error(error)}") from None
        if not isinstance(self._data, dict):
            raise RecmillError(f"{name} must hold a YAML mapping")

    def get(self, path: KeyPath, default: Any = None) -> Any:
        try:
            return reduce(getitem, path, self._data)
        except LookupError, TypeError:
            return default

    def set_default(self, path: KeyPath, value: Any) -> None:
        """Set `path` unless the user has given it a value."""
        if self.get(path) is None:
            self.set(path, value)

    def replace(self, path: KeyPath, old_value: Any, new_value: Any) -> None:
        """Replace a template's value. Any other value at `path` is a conflict."""
        if self.get(path) not in (old_value, new_value):
            raise self.make_conflict_error(path, f"was edited, and must be {new_value!r}")
        self.set(path, new_value)

    def set(self, path: KeyPath, value: Any) -> None:
        """Set `path`, creating missing parents. `changes` omits the value, which may be secret."""
        if self.get(path, _MISSING) == value:
            return
        parent_path, key = path[:-1], path[-1]
        parent = self.get(parent_path)
        if parent is None:
            self.set(parent_path, {key: value})
            return
        if self.get(path, _MISSING) is not _MISSING:
            text = self._replace_node(self._find_node(path), value)
        elif isinstance(parent, dict):
            text = self._append_entry(self._find_node(parent_path), {key: value})
        else:
            raise self.make_conflict_error(parent_path, f"must be a mapping, to hold {key!r}")
        expected = deepcopy(self._data)
        reduce(getitem, parent_path, expected)[key] = value
        self._commit(path, text, expected, f"set {dotted(path)}")

    def add_item(self, path: KeyPath, item: Any) -> None:
        """Append `item` to the list at `path`, unless the list contains it."""
        items = self.get(path)
        if items is None:
            self.set(path, [item])
        elif not isinstance(items, list):
            raise self.make_conflict_error(path, f"must be a list, to hold {item!r}")
        elif item not in items:
            expected = deepcopy(self._data)
            reduce(getitem, path, expected).append(item)
            text = self._append_entry(self._find_node(path), [item])
            self._commit(path, text, expected, f"added {_dump_flow(item)} to {dotted(path)}")

    def make_conflict_error(self, path: KeyPath, reason: str) -> ConflictError:
        return ConflictError(f"{self.name}: {dotted(path)} {reason}")

    def _commit(self, path: KeyPath, text: str, expected: Any, change: str) -> None:
        try:
            is_correct = _load_yaml(text) == expected
        except YAMLError:
            is_correct = False
        if not is_correct:
            raise self.make_conflict_error(path, f"cannot be edited; edit it by hand ({change})")
        self.text = text
        self._data = expected
        self.changes.append(change)

    def _find_node(self, path: KeyPath) -> _Node:
        node = _parse_nodes(self.text)
        for key in path:
            children: dict[Any, _Node] = dict(enumerate(node.children))
            if isinstance(node.event, events.MappingStartEvent):
                keys = [getattr(child.event, "value", None) for child in node.children[::2]]
                children = dict(zip(keys, node.children[1::2], strict=True))
            if key not in children or isinstance(children[key].event, events.AliasEvent):
                raise self.make_conflict_error(path, "comes from a YAML alias; write it in full")
            node = children[key]
        return node

    def _find_line_end(self, index: int) -> int:
        return index + len(re.split("[\r\n]", self.text[index:], maxsplit=1)[0])

    def _replace_node(self, node: _Node, value: Any) -> str:
        separator = " " if node.start == node.end else ""
        return self.text[: node.start] + separator + _dump_flow(value) + self.text[node.end :]

    def _append_entry(self, collection: _Node, entry: dict[Any, Any] | list[Any]) -> str:
        """`entry` is a collection of the same type that has one element."""
        if collection.is_block:
            index = self._find_line_end(collection.end)
            first_child = collection.children[0]
            column = first_child.event.start_mark.column
            if isinstance(entry, list):
                dash_index = self.text.rfind("-", 0, first_child.start)
                column = dash_index - self.text.rfind("\n", 0, dash_index) - 1
            addition = "\n" + textwrap.indent(_dump_block(entry), " " * column)
            if "\r\n" in self.text:
                addition = addition.replace("\n", "\r\n")
        elif collection.children:
            index = collection.children[-1].end
            addition = ", " + _dump_flow(entry)[1:-1]
        else:
            index = collection.end - 1
            addition = _dump_flow(entry)[1:-1]
        return self.text[:index] + addition + self.text[index:]


def _parse_nodes(text: str) -> _Node:
    stack = [_Node(None, 0, 0)]
    for event in YAML(typ="safe", pure=True).parse(text):
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.CollectionEndEvent):
            node = stack.pop()
            # The end mark of a block collection is after the comments that follow it.
            node.end = node.children[-1].end if node.is_block else end
        elif isinstance(event, events.NodeEvent):
            if getattr(event, "style", None) in ("|", ">"):
                end = len(text[:end].rstrip())
            is_mapping_value = isinstance(stack[-1].event, events.MappingStartEvent)
            if is_mapping_value and isinstance(event, events.ScalarEvent) and start == end:
                # So is the mark of an implicit null, which belongs after its key's colon.
                start = end = text.find(":", stack[-1].children[-1].end) + 1
            stack[-1].children.append(node := _Node(event, start, end))
            if isinstance(event, events.CollectionStartEvent):
                stack.append(node)
    return stack[0].children[0]


def _load_yaml(text: str) -> Any:
    with warnings.catch_warnings(action="ignore", category=YAMLWarning):
        return YAML(typ="safe", pure=True).load(text)


def _describe_error(error: Exception) -> str:
    """One line, without the quoted source text, which may hold a secret."""
    if mark := getattr(error, "problem_mark", None):
        problem = str(getattr(error, "problem", "")).partition(" with value")[0]
        return f"line {mark.line + 1}: {problem}"
    return str(error).partition("\n")[0]


def _dump_flow(value: Any) -> str:
    if isinstance(value, dict):
        entries = (f"{_dump_flow(key)}: {_dump_flow(item)}" for key, item in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_dump_flow, value)) + "]"
    is_plain = isinstance(value, str) and re.fullmatch(r"[\w/.][\w/.-]*", value)
    return value if is_plain and _load_yaml(value) == value else json.dumps(value)


def _dump_block(value: Any) -> str:
    yaml = YAML()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump(value, stream := io.StringIO())
    return textwrap.dedent(stream.getvalue()).rstrip("\n")
