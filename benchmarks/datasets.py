"""Putting each example's public files into a project's `data/`, from a folder of data sets."""

import html
import os
import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.scratch import ROOT, new_project

DATA_SETS = Path(os.environ.get("RECMILL_DATA_SETS", ROOT.parent / "shared/data"))


def example_project(name: str, folder: Path) -> Path:
    """A project in `folder` with `examples/NAME.yaml` and its data."""
    project = new_project(folder, ROOT / "examples" / f"{name}.yaml")
    if name in _FILL:
        (project / "data").mkdir()
        _FILL[name](data=project / "data")
    return project


def files_like(pattern: str) -> list[Path]:
    if not (files := list(DATA_SETS.glob(pattern))):
        raise SystemExit(
            f"{DATA_SETS / pattern} is missing; see RECMILL_DATA_SETS in docs/results.md"
        )
    return files


def _copy(*patterns: str, data: Path) -> None:
    for file in (file for pattern in patterns for file in files_like(pattern)):
        shutil.copyfile(file, data / file.name)


def _ncf(data: Path) -> None:
    """The authors' test files, and as training events the rest of MovieLens 1M under their ids."""
    _copy("ml-1m-ncf/ml-1m.test.negative", data=data)
    ratings = pd.read_csv(DATA_SETS / "ml-1m/ratings-no-timestamps.csv")
    items = pd.read_csv(DATA_SETS / "ml-1m-ncf/item-ids.csv").set_index("movieId")["ncf_item"]
    events = pd.DataFrame({"user": ratings["userId"] - 1, "item": ratings["movieId"].map(items)})
    test = pd.read_csv(DATA_SETS / "ml-1m-ncf/ml-1m.test.rating", sep="\t", header=None)[[0, 1]]
    test.columns = events.columns
    is_test = pd.MultiIndex.from_frame(events).isin(pd.MultiIndex.from_frame(test))
    events[~is_test].to_csv(data / "train.csv", index=False)
    test.to_csv(data / "test.csv", index=False)


def _books(data: Path) -> pd.DataFrame:
    """The books' file is mended: its maker split each HTML entity at the semicolon."""
    lines = (DATA_SETS / "book-crossing-dense/items_info.dat").read_text("utf-8").split("\n")[1:]
    rows = [
        html.unescape(re.sub(r"(&#?\w+)\t", r"\1;", line)).split("\t") for line in lines if line
    ]
    books = pd.DataFrame([[row[0], *row[2:6]] for row in rows])
    books.columns = pd.Index(["item", "title", "author", "year", "publisher"])
    books.to_csv(data / "books.csv", index=False)
    _copy("book-crossing-dense/book_history.dat", data=data)
    return pd.read_csv(data / "book_history.dat", sep="\t")


def _new_books(data: Path) -> None:
    """Every event of a seeded tenth of the books is a test event."""
    events = _books(data)
    hidden = events["item"].isin(events["item"].drop_duplicates().sample(frac=0.1, random_state=0))
    events[~hidden].to_csv(data / "train.csv", index=False)
    events[hidden].to_csv(data / "test.csv", index=False)


_BOOK_CROSSING = (
    "book-crossing/*first-99998.csv",
    "book-crossing/BX-Books*",
    "book-crossing/BX-Users*",
)
_FILL: dict[str, Callable[..., object]] = {
    "ml-1m-sasrec": partial(_copy, "ml-1m-sasrec/ml-1m.txt"),
    "ml-1m-ncf": _ncf,
    "beauty": partial(_copy, "amazon-beauty/Beauty*"),
    "gowalla": partial(_copy, "gowalla/t*.txt"),
    "book-crossing": _books,
    "book-crossing-new-items": _new_books,
    "ml-100k-ratings": partial(_copy, "ml-100k/u1.*", "ml-100k/u.item", "ml-100k/u.user"),
    "movies-dataset": partial(_copy, "the-movies-dataset/ratings_small.csv"),
    "book-crossing-explicit": partial(_copy, *_BOOK_CROSSING),
    "book-crossing-zeros": partial(_copy, *_BOOK_CROSSING),
    "ml-1m-ratings": partial(_copy, "ml-1m/ratings-no-timestamps.csv", "ml-1m/movies.dat"),
    "spotify-context": partial(_copy, "spotify-sessions/mini-spotify-data.csv"),
}
