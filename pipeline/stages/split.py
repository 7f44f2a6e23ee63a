"""Training, validation and test events, and the protocol that made them."""

from pathlib import Path

import pandas as pd
from pandas.util import hash_pandas_object

from pipeline.data.events import GIVEN_TEST, Ties, described_by
from pipeline.data.splits import SplitSettings, split
from pipeline.data.stored import is_learned_from, read_events, write_events
from pipeline.files import digest, write_json
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say

_ALSO_OF_THE_PROTOCOL = ("min_rating", "outcomes", "sample_users", "sample_seed", "test_negatives")


def run() -> None:
    settings = SplitSettings.parse(param("split"))
    divide = _by_spark if on_spark() else _here
    counts, events_hash = divide(settings, param("data", "ties"), param("task") == "rate")
    if far_future := counts.pop("all") - sum(counts.values()):
        counts["dated far in the future"] = far_future
    data = param("data")
    protocol = {
        "split": settings.protocol(),
        "ties": data["ties"],
        "k_core": data.get("k_core", 0),
        "context": data.get("context", []),
    }
    protocol |= {name: data[name] for name in _ALSO_OF_THE_PROTOCOL if data.get(name) is not None}
    others = (_hash_of(pd.read_parquet(file)) for file in (paths.ITEMS, paths.USERS))
    data_hash = digest([events_hash, *others])
    write_json(paths.PROTOCOL, {"data_hash": data_hash, "events": counts, "protocol": protocol})
    say(", ".join(f"{count:,} {name}" for name, count in counts.items()))


def _here(settings: SplitSettings, ties: Ties, of_ratings: bool) -> tuple[dict[str, int], int]:
    """How many events there are in `all` and in each part, and their hash."""
    events = read_events(paths.EVENTS, wanted=is_learned_from)
    parts = vars(split(events, settings, ties, of_ratings))
    for part in paths.PARTS:
        write_events(paths.events_of(part), _trimmed(parts[part]))
    counts = {"all": len(events)} | {name: len(part) for name, part in parts.items()}
    return counts, _hash_of(_trimmed(events, GIVEN_TEST))


def _by_spark(settings: SplitSettings, ties: Ties, of_ratings: bool) -> tuple[dict[str, int], int]:
    from pipeline.spark.splits import split
    from pipeline.spark.tables import Stored
    from pipeline.stages import cluster

    def hashed(_: int, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        own = _hash_of(_trimmed(tables["events"], GIVEN_TEST))
        return {"hashes": pd.DataFrame({"hash": [own]}, dtype="uint64")}

    events = cluster.read(events=paths.EVENTS).together().kept()
    folders: dict[str, Path] = {part: paths.events_of(part) for part in paths.PARTS}
    cluster.write(split(events, settings, ties, of_ratings, _trimmed), **folders)
    counts = {name: Stored.at(at).rows for name, at in {"all": paths.EVENTS, **folders}.items()}
    return counts, int(events.each(hashed).collected()["hashes"]["hash"].to_numpy().sum())


def _trimmed(events: pd.DataFrame, *more: str) -> pd.DataFrame:
    names = ["user", "item", "step", "time", "rating", "weight", *described_by(events), *more]
    return events.filter(names)


def _hash_of(table: pd.DataFrame) -> int:
    """A sum, so that rows which only changed places, or engines, are the same data."""
    return int(hash_pandas_object(table, index=False).sum())
