from pathlib import Path

import pytest
from dvc.stage.cache import _get_cache_hash
from ruamel.yaml import YAML

from pipeline import RecmillError
from pipeline.data.ingestion import as_events
from pipeline.data.log import read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.quoting import quote_text_scalars
from pipeline.data.settings import DataSettings, MetadataFile

pytestmark = pytest.mark.usefixtures("in_folder")


def quote_params(text):
    (path := Path("params.yaml")).write_text(text)
    quote_text_scalars(path)
    return path.read_text()


def read_events(content, **settings):
    Path("data/log.csv").write_text(content)
    defaults = {"events": "data", "columns": {"user": "user", "item": "item"}, "ties": "basket"}
    data = DataSettings.parse(defaults | settings)
    return as_events(read_log(data).rows, data).sort_values("item")


@pytest.mark.parametrize(
    "section",
    [
        "outcomes: {kind: {1: 1, gift: 0}}",
        "outcomes: {kind: {true: return, null: 0, 2024-01-01: drop, 0.5: 1}}",
        "outcomes: {2024: {}, kind: {}}",
        "aliases: {1: [a], b: [c]}",
        "items: {flags: {1990: [a], era: [b]}}",
    ],
)
def test_quote_text_scalars_lets_dvc_hash_mixed_keys(section):
    params = YAML(typ="safe").load(quote_params(f"data:\n  {section}\n"))
    assert len(_get_cache_hash({"params": {"params.yaml": params}})) == 64


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ("outcomes: {é: {1: 1, gift: 0}}  # 1: 1", 'outcomes: {é: {"1": 1, gift: 0}}  # 1: 1'),
        ("outcomes:\n    kind:\n      01: 0.50", 'outcomes:\n    kind:\n      "01": 0.50'),
        ("guests: [007, 0, -1, null, 1e3, guest]", 'guests: ["007", 0, -1, "null", "1e3", guest]'),
        ("outcomes: {a: &x {1: 1, b: 0}, c: *x}", 'outcomes: {a: &x {"1": 1, b: 0}, c: *x}'),
    ],
)
def test_quote_text_scalars_changes_only_those_scalars(original, expected):
    assert quote_params(f"data:\n  {original}\n") == f"data:\n  {expected}\n"


@pytest.mark.parametrize(
    "text",
    ["", "data: [", "data: {outcomes: {a: {1: 1, 2: 0}}, min_rating: 3.50, names: null}\nk: [01]"],
)
def test_quote_text_scalars_leaves_other_files_unchanged(text):
    assert quote_params(text) == text


@pytest.mark.parametrize("key", [1, 1.0, "1", "1.0"])
@pytest.mark.parametrize("cells", [("1", "gift"), ("1.0", "2.0"), ("1.0", "1.5")])
def test_outcomes_match_a_number_however_it_is_written(key, cells):
    content = "user,item,kind\na,x,{}\na,y,{}\n".format(*cells)
    assert read_events(content, outcomes={"kind": {key: 3}})["weight"].tolist() == [3, 1]


@pytest.mark.parametrize("guest", [0, 0.0, "0"])
def test_guests_match_a_number_however_it_is_written(guest):
    users = read_events("user,item\n0.0,x\n7.0,y\n", guests=[guest])["user"]
    assert users.isna().tolist() == [True, False]


def test_data_settings_accept_numbers_as_column_names():
    settings = {"names": [0, 1, 2, 3], "columns": {"user": 0, "item": 1}}
    events = read_events("a,x,web,gift\n", context=[2], outcomes={3: {"gift": 2}}, **settings)
    assert events[["user", "context:2", "weight"]].to_numpy().tolist() == [["a", "web", 2]]


def test_metadata_settings_accept_numbers_as_column_names():
    Path("data/items.csv").write_text("id,1990,2000\nx,1,0\n")
    file = MetadataFile.parse({"path": "data", "id": "id", "flags": {10: [1990, 2000]}})
    assert read_metadata(file, "item", None)[0]["category:10"].tolist() == ["1990"]


def test_columns_refuse_a_list_and_advise_aliases():
    with pytest.raises(RecmillError, match=r"columns\.item: takes one name.*data\.aliases"):
        read_events("", columns={"user": "user", "item": ["sku", "item"]})
