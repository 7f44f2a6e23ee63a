"""The stages' tables under `engine: spark`."""

import atexit
from functools import cache
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession

from pipeline.data.events import merged
from pipeline.data.stored import is_learned_from
from pipeline.errors import RecmillError
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.session import connected
from pipeline.spark.settings import SparkSettings
from pipeline.spark.tables import Stored, read_here, read_tables, write_tables
from pipeline.stages import paths
from pipeline.stages.exchange import param


def settings() -> SparkSettings:
    return SparkSettings.parse(param("spark"), ("spark",))


@cache
def spark() -> SparkSession:
    atexit.register((session := connected(settings())).stop)
    return session


def read(**folders: Path) -> Buckets:
    return read_tables(spark(), folders)


def write(buckets: Buckets, **folders: Path) -> None:
    write_tables(buckets, folders, settings().storage)


def parts_of_the_split(*parts: paths.Part) -> Buckets:
    return read(**{part: paths.events_of(part) for part in parts})


def as_one(*folders: Path) -> Buckets:
    """Parts of the events as the one table `events`, of the columns that are learned from."""

    def joined(_: int, tables: Tables) -> Tables:
        return {"events": merged(*map(_learned_from, tables.values()))}

    return read(**{folder.stem: folder for folder in folders}).each(joined).kept()


def on_one_machine(model: str, *folders: Path) -> list[pd.DataFrame]:
    """The tables that the pandas engine would have, if the log is small enough."""
    if (count := Stored.at(paths.EVENTS).rows) > settings().one_machine_events:
        raise RecmillError(
            f"{model} needs one machine, and the log's {count:,} events are more than "
            "`spark.one_machine_events`; raise that if the driver has the memory, or choose among "
            "the models that Spark fits (docs/scaling.md)"
        )
    return [merged(_learned_from(read_here(spark, folder))) for folder in folders]


def _learned_from(table: pd.DataFrame) -> pd.DataFrame:
    return table[list(filter(is_learned_from, table))]
