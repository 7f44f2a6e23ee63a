import json
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import pandas as pd
import pytest

from pipeline.data.events import distinct
from pipeline.data.ingestion import as_events, given_negatives
from pipeline.data.log import read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.sources.releases import CHECKSUMS
from tests.logs import shop_log
from tests.onboarding.commands import init, recmill
from tests.onboarding.shared_data import require_shared_path


def loaded(*arguments):
    """The settings, events and items of a new project."""
    params = init(*arguments)[1]
    with chdir("shop"):
        events = as_events(read_log(params.data).rows, params.data)
        items = read_metadata(params.data.items, "item", distinct(events["item"]))[0]
    return params, events, items.set_index("item")


@pytest.mark.parametrize(
    ("path", "form", "counts"),
    [
        ("ml-100k", None, (100_000, 943, 1682)),
        ("ml-100k/ua.test", "ml-100k", (9430, 943, 1129)),
        ("ml-1m-sample/ratings.dat", None, (100_000, 5958, 3312)),
        ("ml-1m/ratings-no-timestamps.csv", None, (1_000_209, 6040, 3706)),
        ("ml-1m-sasrec", "sequences", (999_611, 6040, 3416)),
        ("ml-latest-small", None, (100_836, 610, 9724)),
        ("the-movies-dataset", None, (100_004, 671, 9066)),
        ("book-crossing/BX-Book-Ratings.raw-slice.csv", None, (39_268, 4287, 29_248)),
        ("book-crossing/BX-Book-Ratings.first-99998.csv", None, (99_998, 9424, 63_773)),
        ("book-crossing-dense/book_history.dat", None, (272_678, 2946, 17_384)),
        ("spotify-sessions", None, (193_693, 10_000, 5792)),
        ("gowalla", "lists", (1_027_370, 29_858, 40_981)),
        ("amazon-beauty", "sequences", (198_502, 22_363, 12_101)),
        ("hetrec2011-lastfm-2k/user_artists.dat", None, (92_834, 1892, 17_632)),
    ],
)
def test_public_data_has_its_published_counts(path, form, counts):
    figures = json.loads(
        recmill("explore", require_shared_path(path), "--json", *["--format", form] * bool(form))
    )
    assert (figures["events"], figures["users"], figures["items"]) == counts


@pytest.mark.parametrize("release", ["ml-100k", "ml-1m-sample", "ml-latest-small"])
def test_movielens_from_a_zip_at_a_url(release, web):
    shutil.make_archive(
        str(web[0] / "release"), "zip", require_shared_path(release).parent, release
    )
    params, _, items = loaded(f"{web[1]}/release.zip")
    assert items["title"]["1"] == "Toy Story (1995)"
    assert "Animation|Children" in items["category:genres"]["1"]
    assert items["title"].str.startswith("Misérables, Les").any()
    assert params.data.min_rating == 3


def test_the_movies_dataset_joins_through_its_links():
    folder = require_shared_path("the-movies-dataset")
    metadata_path = require_shared_path("the-movies-dataset/movies_metadata.sample.csv")
    items = loaded(folder)[2]
    assert items["title"]["2"] == "Jumanji"
    shutil.rmtree("shop")
    full = loaded(folder, "--items", metadata_path)[2]
    assert (full["title"] == items["title"].reindex(full.index)).mean() > 0.8
    assert full["category:genres"].str.fullmatch(r"[A-Za-z |]+").mean() > 0.95


def test_book_crossings_zero_is_implicit_feedback():
    _, events, items = loaded(require_shared_path("book-crossing/BX-Book-Ratings.raw-slice.csv"))
    assert (events["weight"][events["rating"].isna()] == 1).sum() > 20_000
    assert (events["weight"][events["rating"] < 5] == 0).all()
    # The file of books has lost its leading zeros, and this file of ratings has not.
    assert events["item"][events["item"].str.startswith("0")].isin(items.index).sum() > 1000


def test_spotifys_previous_song_is_the_one_that_is_derived():
    params, events, _ = loaded(require_shared_path("spotify-sessions"))
    theirs = pd.read_csv(require_shared_path("spotify-sessions/mini-spotify-data.csv"), dtype=str)
    ours = events.assign(
        previous=events.astype("str").groupby("user")["item"].shift(fill_value="-1")
    )
    assert (ours.sort_values("row")["previous"].to_numpy() == theirs["previous_song"]).all()
    assert (params.training.repeats, params.data.context) == (True, ["previous_event.skipped"])


def test_benchmarks_bring_their_splits_and_negatives():
    for suffix in ("test.rating", "test.negative"):
        shutil.copy(require_shared_path(f"ml-1m-ncf/ml-1m.{suffix}"), ".")
    Path("ml-1m.train.rating").write_text(
        "".join(f"{n // 9}\t{n % 9}\t4\t{978300000 + n}\n" for n in range(999))
    )
    for arguments, kind, users in (
        (["ml-1m.train.rating"], "given", 6040),
        ([require_shared_path("lastfm-s3rec"), "--format", "sequences"], "leave-one-out", 1090),
    ):
        params = init(*arguments, folder=kind)[1]
        with chdir(kind):
            assert given_negatives(params.data)["user"].value_counts().tolist() == [99] * users
        assert params.split.kind == kind


def test_podcast_reviews_by_their_schema():
    log = shop_log()
    times = pd.to_datetime(log["time"], unit="s", utc=True).dt.tz_convert("America/Phoenix")
    with closing(sqlite3.connect("database.sqlite")) as database, database:
        database.executescript(require_shared_path("podcast-reviews/schema.sql").read_text())
        reviews = zip(log["item"], log["user"], map(pd.Timestamp.isoformat, times), strict=True)
        database.executemany("INSERT INTO reviews VALUES (?, 'Great', '', 5, ?, ?)", reviews)
        database.execute("INSERT INTO podcasts VALUES ('i1', 1, '', '', 'On Air')")
        database.execute("INSERT INTO categories VALUES ('i1', 'arts'), ('i1', 'news')")
    _, events, items = loaded("database.sqlite")
    assert sorted(events["time"]) == sorted(log["time"])
    assert items.loc["i1"].tolist() == ["On Air", "arts|news"]


def test_the_checksums_are_those_on_record():
    record = require_shared_path("README.md").read_text()
    assert all(
        f"{name}.zip | {checksum.replace(':', ' ')}" in record
        for name, checksum in CHECKSUMS.items()
    )


def test_the_spotify_challenges_log():
    log = shop_log().rename(columns={"user": "session_id", "item": "track_id_clean"})
    log = log.assign(session_position=log.index % 12 + 1, hour_of_day=16, date="2018-07-15")
    log = log.assign(skip_1=False, skip_2=log.index % 2 == 0, skip_3=True, not_skipped=False)
    Path("logs").mkdir()
    for number, part in enumerate((log[:600], log[600:])):
        part.sample(frac=1, random_state=0).to_csv(f"logs/log_{number}.csv", index=False)
    params, events, _ = loaded("logs")
    assert events["item"][events["user"] == "u0"].tolist() == log["track_id_clean"][:12].tolist()
    assert (len(events), params.source["events"].mode) == (1800, "append")
    assert set(events.filter(like=":")) == {"context:hour_of_day", "outcome:skip_2"}


def test_recbole_atomic_files():
    header = ["user_id:token", "item_id:token", "timestamp:float"]
    shop_log().to_csv("shop.inter", sep="\t", header=header, index=False)
    Path("shop.item").write_text(
        "item_id:token\ttitle:token_seq\tclass:token_seq\ni1\tThe One\ta b\n"
    )
    _, events, items = loaded("shop.inter")
    assert events["step"].max() == 11
    assert items.loc["i1"].tolist() == ["The One", "a|b"]


def test_a_file_that_only_shares_a_formats_name_is_read_as_any_other():
    Path("in").mkdir()
    shop_log()[:900].to_csv("in/log_1.csv", index=False)
    shop_log()[900:].to_csv("in/ratings.csv", index=False)
    said, _ = init("in")
    assert "1,800 rows" in said
    assert "format" not in said
