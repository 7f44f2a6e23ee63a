"""Models that read metadata: text, the two towers, and features in the others."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.data.frames import metadata_from_table
from pipeline.data.text import phrases
from pipeline.models.encoder import Encoder
from pipeline.training import Training
from tests.logs import SHELVES, shop_items, shop_log, table

QUICK = {"epochs": 6, "factors": 16, "learning_rate": 0.03, "threads": 1}


def test_a_frames_columns_get_their_kinds_and_make_phrases():
    frame = pd.DataFrame(
        {
            "item": [7, 8, None],
            "title": ["Alien", None, "Lost"],
            "plot": ["In space", "On land", None],
            "year": [1979, None, 1],
            "tags": [["Horror", "Sci-Fi"], [], None],
        }
    )
    described = metadata_from_table(frame, "item")
    assert list(described) == ["item", "title", "text:plot", "number:year", "category:tags"]
    assert described["item"].tolist() == ["7", "8"]
    said = [["Alien", "In space", "year 1979", "Horror, Sci-Fi"], ["", "On land", "", ""]]
    assert phrases(described).to_numpy().tolist() == said
    with pytest.raises(pipeline.RecmillError, match="`users` has no 'user' column"):
        metadata_from_table(frame, "user")


def test_text_recommends_an_item_with_no_events_and_takes_new_ones(log, encoder, tmp_path):
    model = pipeline.fit(log, "text", items=shop_items(), encoder=encoder)
    assert "new2" in model.recommend("u2", k=9).ids
    assert model.recommend(history=["new3"], k=1).items[0].title.startswith("Books")

    model.save(tmp_path / "model")
    more = pd.DataFrame({"item": ["kite", "i0"], "title": "Toys", "genre": "Toys"})
    pipeline.add_items(pipeline.load(tmp_path / "model"), more).save(tmp_path / "model")
    grown = pipeline.load(tmp_path / "model")
    assert "kite" in grown.recommend("u2", k=10).ids
    assert "kite" not in grown.recommend("u1", k=9).ids + grown.recommend(k=1000).ids
    assert grown.recommend(allow=["i0"]).items[0].title == "Tea i0"
    with pytest.raises(pipeline.RecmillError, match="only a text model takes new items"):
        pipeline.add_items(pipeline.fit(log, "ease"), more)


def test_an_item_that_was_seen_and_not_liked_stays_out_though_it_has_no_positive_event(encoder):
    log = table("a i0", "a new0", "b i0").assign(rating=[5, 1, 5])
    model = pipeline.fit(log, "text", items=shop_items(), encoder=encoder, min_rating=3)
    assert ["new0" in model.recommend(user, k=1000).ids for user in "ab"] == [False, True]


def test_a_users_metadata_counts_beside_their_history(encoder):
    log, users = table("a i0", "b i0"), pd.DataFrame({"user": ["a", "b"], "likes": SHELVES[1:3]})
    model = pipeline.fit(log, "text", items=shop_items(), users=users, encoder=encoder, profile=0.5)
    shelves = [
        list(dict.fromkeys(item.title.split()[0] for item in model.recommend(user, k=30)))
        for user in "ab"
    ]
    assert shelves == [["Tea", "Tools"], ["Tea", "Toys"]]


def test_vectors_are_kept_by_their_texts(encoder, tmp_path):
    texts, encoder = (
        pd.DataFrame({"title": ["Tea", "", "Toys"], "genre": ["Tea", "", ""]}),
        Encoder(encoder, Training().runtime()),
    )
    first = encoder(texts, tmp_path)
    assert np.linalg.norm(first, axis=1).tolist() == [1, 0, 1]
    assert (encoder(texts, tmp_path) == first).all()
    assert (encoder(texts[::-1], tmp_path) == first[::-1]).all()
    assert len(list(tmp_path.iterdir())) == 2


def test_an_encoder_that_is_not_there_is_named(log, tmp_path):
    with pytest.raises(pipeline.RecmillError, match=r"cannot load the encoder .*missing"):
        pipeline.fit(log, "text", items=shop_items(), encoder=str(tmp_path / "missing"))


@pytest.mark.parametrize("through", ["genre", "title"])
def test_the_towers_place_an_item_with_no_events_by_its_metadata(log, encoder, through):
    items, encoder = shop_items()[["item", through]], encoder if through == "title" else None
    items = pd.concat([items, pd.DataFrame({"item": ["blank"]})])
    model = pipeline.fit(log, "two-tower", items=items, encoder=encoder, id_dropout=0.3, **QUICK)
    new = [f"new{shelf}" for shelf in range(6)]
    assert "blank" not in model.recommend("u0", k=110).ids
    assert [model.recommend(f"u{shelf}", allow=new).ids[0] for shelf in range(6)] == new


def test_the_rating_head_shapes_the_towers_and_skips_unrated_events(log):
    rated = log.assign(rating=np.where(log.index % 3, log.index % 5, np.nan))
    plain, joint = (
        pipeline.fit(rated, "two-tower", rating_weight=weight, **QUICK).recommend("u0", k=8)
        for weight in (0, 1)
    )
    assert plain.items != joint.items
    assert all(int(item[1:]) < 20 for item in joint.ids)


@pytest.mark.parametrize("name", ["fm-gcn", "fm-gat", "two-tower"])
def test_features_tell_of_a_user_whose_events_do_not(name):
    newcomers = [f"n{shelf}" for shelf in range(6)]
    log = shop_log().drop(columns="time")
    log = pd.concat(
        [log, pd.DataFrame({"user": [*newcomers, *log["user"].unique()], "item": "bag"})]
    )
    ids = log["user"].unique()
    users = pd.DataFrame({"user": ids, "club": [SHELVES[int(user[1:]) % 6] for user in ids]})
    settings = (
        QUICK
        | {"epochs": 12}
        | ({"id_dropout": 0.9, "history": 0} if name == "two-tower" else {"features": True})
    )
    model = pipeline.fit(log, name, items=shop_items(), users=users, **settings)
    found = [model.recommend(user, k=1).items[0].title.split()[0] for user in newcomers]
    # By chance, one would be right.
    assert (np.array(found) == SHELVES).sum() >= 5
