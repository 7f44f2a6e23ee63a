from pathlib import Path

import pytest

from pipeline import RecmillError
from pipeline.data.settings import DataSettings
from pipeline.onboarding.pairs import read_pairs
from pipeline.params import checked
from tests.logs import rating_log
from tests.onboarding.commands import init, recmill

COLUMNS = {"user": "Kunde", "item": "Film", "time": "Wann"}


def pairs_in(text, with_times=True, **settings):
    Path("pairs.csv").write_text(text)
    data = DataSettings(events="data/log.csv", columns=COLUMNS, ties="basket", **settings)
    return (
        read_pairs(Path("pairs.csv"), data, with_times)
        .astype(object)
        .fillna("")
        .to_numpy()
        .tolist()
    )


def test_a_rating_project_keeps_low_ratings_and_takes_rankers_names():
    log = rating_log().assign(rating=lambda log: 2 * log["rating"])
    said, params = init(log, "--task", "rate", "--models", "als,gat-rating,surprise")
    assert "one of 6 or more counts as liked" in said
    assert (params.task, params.gate.metric, params.split.kind) == ("rate", "rmse", "random")
    assert (params.data.min_rating, params.evaluation.liked) == (None, 6)
    assert [v.model for v in params.variants.values()] == ["als-rating", "gat-rating", "surprise"]


def test_the_sample_can_be_rated(monkeypatch):
    recmill("init", "films", "--task", "rate")
    monkeypatch.chdir("films")
    assert {"bayesian-fm", "item-mean"} <= checked().variants.keys()


def test_surprise_gets_negatives_where_there_are_no_ratings():
    params = init(rating_log().drop(columns="rating"), "--models", "surprise")[1]
    assert params.variants["surprise"].settings == {"negatives": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rating-column", "none"], "needs ratings; name them with `--rating-column"),
        (["--models", "sasrec"], "sasrec predicts no ratings"),
        (["--models", "als,blend"], "a blend predicts no ratings"),
    ],
)
def test_what_cannot_be_rated_is_refused(options, message):
    with pytest.raises(RecmillError, match=message):
        init(rating_log(), "--task", "rate", *options)
    assert not Path("shop").exists()


@pytest.mark.parametrize(
    "text",
    [
        "user,item\n007,2\n007,2\n,1\n",
        "Wanted\n\nITEM;Note;User\n2;a;007\n\n2;b;007\n1;c;\n",
        "Film,Kunde\n2,007\n2,007\n1,\n",
        "userId,movieId,rating\n007,2,1\n007,2,2\n,1,3\n",
        "007\t2\n007\t2\n\t1\n",
    ],
)
def test_pairs_keep_their_order_their_repeats_and_their_gaps(text):
    assert pairs_in(text) == [["007", "2"], ["007", "2"], ["", "1"]]


def test_times_are_read_as_the_projects_are_and_only_if_wanted():
    text, settings = "user,item,date\na,x,01/02/1970\na,y,\n", {"day_first": True}
    assert pairs_in(text, timezone="Etc/GMT-1", **settings) == [
        ["a", "x", 31 * 86_400 - 3600],
        ["a", "y", ""],
    ]
    assert pairs_in(text, with_times=False) == [["a", "x"], ["a", "y"]]
    assert pairs_in("5,7,1700000000\n", names=["Film", "Kunde", "Wann"]) == [["7", "5", 1.7e9]]
    assert pairs_in("user,item\n") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,2,3\n4,5,6\n", "3 columns and no header"),
        ("who,item\na,x\n", "which column of pairs.csv is the user"),
        ("user,item\na,x\nb,y\nc,y,z\n", "row 4: it has more cells"),
        ("user,item,time\na,x,2024-01-01\na,y,soon\n", "row 3: its time is not a date"),
    ],
)
def test_a_bad_file_of_pairs_is_refused_with_its_cause(text, message):
    with pytest.raises(RecmillError, match=message):
        pairs_in(text)
