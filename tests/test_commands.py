"""The commands that ask a champion, called in this process."""

import json
from pathlib import Path

import pandas as pd
import pytest

from pipeline import RecmillError
from tests.onboarding.commands import recmill
from tests.shop import shop


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shop().save(tmp_path / "artifacts/champion")
    (tmp_path / "params.yaml").write_text("name: shop\n")
    (tmp_path / "blocked.txt").write_text("i22\ni23\n")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")


def ids(*arguments):
    return [item["id"] for item in json.loads(recmill(*arguments, "--json"))["items"]]


def test_they_can_ask_all_that_python_can():
    model = shop().without(["i22", "i23"])
    assert (
        ids("recommend", "--like", "star wars", "amelie")
        == model.recommend(history=["i22", "i20"]).ids
    )
    where = [
        "--where",
        "genre=Tea",
        "--where",
        "genre=Toys",
        "--where",
        "price>=18",
        "--where",
        "price <= 40",
    ]
    assert sorted(ids("recommend", "--genre", "toys", "--exclude", "i19", *where)) == ["i18", "i40"]
    assert (
        ids("similar", "the matrix", "--k", 3)
        == ids("similar", "i21", "--k", 3)
        == model.similar("i21", 3).ids
    )
    assert ids("rank", "i90", "i23", "i5", "--history", "i4") == ["i5", "i90"]
    Path("asked.jsonl").write_text('{"user": "u1", "k": 1}\n\n{}\n')
    assert [
        len(json.loads(line)["items"]) for line in recmill("batch", "asked.jsonl").splitlines()
    ] == [1, 10]
    assert ids("search", "amelie") == ["i20"]


def test_a_user_is_shown_with_what_they_had_and_why():
    shown = " ".join(recmill("recommend", "--user", "u2", "--explain").split())
    assert f"User u2 has had, latest first: {shop().history('u2')[0].title}; " in shown
    assert "because of (exact parts)" in shown


def test_an_export_follows_the_rules_and_its_titles_stay_text():
    recmill("export", "--out", "lists.csv", "--titles", "--where", "price=1", "--where", "price=22")
    lists = pd.read_csv(Path("lists.csv"))
    assert (list(lists), set(lists["title"])) == (
        ["user", "item", "rank", "score", "title"],
        {"'=1+1"},
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", "--like", "zzzzqq"], "no title is like 'zzzzqq'"),
        (["export", "--out", "a.csv", "--where", "genre=Tee"], "no item has the value 'Tee'"),
        (["recommend", "u2"], "or an id with --user"),
        (["recommend", "--where", "price>3"], "NAME>=N"),
        (["recommend", "--context", "hour"], "FIELD=VALUE"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(RecmillError, match=message):
        recmill(*arguments)
