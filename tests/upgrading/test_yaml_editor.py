import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from pipeline.upgrading.yaml_editor import ConflictError, YamlEditor


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\n    x: 1  # c\n\n# d\nz: 2\n", "a:\n    x: 1  # c\n    b: new\n\n# d\nz: 2\n"),
        ("a: {x: 1, }  # c", "a: {x: 1, b: new, }  # c"),
        ("a: {}", "a: {b: new}"),
        ("a:  # c\nz: 2\n", "a: {b: new}  # c\nz: 2\n"),
        ("a:\n  x:\n# c\nz: 2\n", "a:\n  x:\n  b: new\n# c\nz: 2\n"),
        ("a:\n  b:\n", "a:\n  b: new\n"),
        ("\ufeffz: é\r\n", "\ufeffz: é\r\na:\r\n  b: new\r\n"),
        ("a:\n  x: |\n    text\n\nz: 2\n", "a:\n  x: |\n    text\n  b: new\n\nz: 2\n"),
        ("z: &z 2\na:\n  x: *z\n", "z: &z 2\na:\n  x: *z\n  b: new\n"),
        ("a:\n  b: own\n", "a:\n  b: own\n"),
    ],
)
def test_set_default_changes_only_the_entry(text, expected):
    editor = YamlEditor("test.yaml", text)
    editor.set_default(("a", "b"), "new")
    assert editor.text == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: [x]  # c\n", "a: [x, new]  # c\n"),
        ("a:\n- x\n# c\nz: 2", "a:\n- x\n- new\n# c\nz: 2"),
        ("a:\n    -   k: 1\n        j: 2\n", "a:\n    -   k: 1\n        j: 2\n    - new\n"),
        ("a: [new, x]\n", "a: [new, x]\n"),
    ],
)
def test_add_item_changes_only_the_entry(text, expected):
    editor = YamlEditor("test.yaml", text)
    editor.add_item(("a",), "new")
    assert editor.text == expected


def test_replace_changes_a_template_value():
    editor = YamlEditor("test.yaml", "a:   'old'  # c\n")
    editor.replace(("a",), "old", "new")
    assert editor.text == "a:   new  # c\n"


def test_replace_refuses_an_edited_value():
    with pytest.raises(ConflictError, match="a was edited"):
        YamlEditor("test.yaml", "a: own\n").replace(("a",), "old", "new")


def test_add_item_refuses_an_alias():
    with pytest.raises(ConflictError, match="alias"):
        YamlEditor("test.yaml", "z: &z [x]\na: *z\n").add_item(("a",), "new")


# ruamel.yaml cannot load its own dump of a leading colon in a flow collection.
TEXTS = st.text("ab -:#,'é[\n", max_size=6).filter(lambda text: not text.startswith(":"))
KEYS = st.sampled_from("wxyz")
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS, VALUES), VALUES, st.sampled_from([True, False, None]))
def test_set_inserts_any_value_and_keeps_all_other_text(section, value, is_flow):
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = is_flow
    yaml.dump({"a": section, "z": 1}, stream := io.StringIO())
    editor = YamlEditor("test.yaml", stream.getvalue())
    editor.set(("a", "b"), value)
    assert yaml.load(editor.text) == {"a": section | {"b": value}, "z": 1}
    characters = iter(editor.text)
    assert all(character in characters for character in stream.getvalue())
