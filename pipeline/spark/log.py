"""The rows of the event files, each in the bucket of its user."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from pipeline.data.hashing import shares_of
from pipeline.data.ingestion import with_visitors
from pipeline.data.log import FILE, ROW, newest_in_files, read_rows, without_repeats
from pipeline.data.reading.numbers import Decimal
from pipeline.data.reading.times import TimeReader
from pipeline.data.settings import DataSettings
from pipeline.errors import RecmillError
from pipeline.spark.buckets import Buckets, Slice, Tables
from pipeline.spark.files import Piece, RawFile, each_piece, raw_files

# Of each piece. All are counted.
_SET_ASIDE_SHOWN = 1000


@dataclass(frozen=True)
class SpreadLog:
    """`rows` has the one table `rows`. `n_read` still counts those that several files share."""

    rows: Buckets
    set_aside: pd.DataFrame
    n_read: int
    n_unusable: int
    n_replaced: int
    notes: list[str]


def event_files(spark: SparkSession, data: DataSettings) -> list[RawFile]:
    tests = raw_files(spark, data.test_events, is_test=True) if data.test_events else []
    return [*raw_files(spark, data.events), *tests]


def read_log(spark: SparkSession, data: DataSettings, bucket_rows: int) -> SpreadLog:
    files = event_files(spark, data)
    pieces, facts = _pieces(spark, files, bucket_rows, data)
    dates, decimal = _dates_to_go_by(facts, data), _decimal_to_go_by(facts, data)
    if dates or decimal:
        pieces.forget()
        knowing = data.model_copy(update={"decimal": decimal or data.decimal})
        pieces, facts = _pieces(spark, files, bucket_rows, knowing, dates)
    for fact in (fact for fact in facts if "error" in fact):
        raise RecmillError(fact["error"])

    def total(name: str) -> int:
        return sum(fact[name] for fact in facts)

    newest = pd.concat([pd.Series(fact["newest"]) for fact in facts])
    newest = newest.groupby(level=0, sort=False).max()
    count = max(1, -(-total("rows") // bucket_rows))

    def once(_: int, tables: Tables) -> Tables:
        return {"rows": without_repeats(tables["rows"], data, newest)}

    rows = pieces.only("rows").dealt(partial(_buckets_of, data, count), count).together()
    rows = (rows.each(once) if len(newest) > 1 + bool(data.test_events) else rows).kept()
    set_aside = pieces.only("set aside").collected()["set aside"]
    pieces.forget()
    notes = [note for fact in facts for note in fact["notes"]]
    return SpreadLog(rows, set_aside, total("rows"), total("unusable"), total("replaced"), notes)


def _buckets_of(data: DataSettings, count: int, rows: pd.DataFrame) -> np.ndarray:
    """Guests who stay nobody are spread by item, since no rule joins their rows of two items."""
    users = with_visitors(rows, data.guests)
    return np.where(users.isna(), shares_of(rows["item"], count), shares_of(users, count))


def _pieces(
    spark: SparkSession,
    files: list[RawFile],
    rows: int,
    data: DataSettings,
    dates: Sequence[str] = (),
) -> tuple[Buckets, list[dict[str, Any]]]:
    # An order's status may stand on its first line only, which a cut would part from the others.
    may_cut = not (data.columns.basket and data.outcomes)
    pieces = Buckets(each_piece(spark, files, rows, may_cut, partial(_read, data, dates)), 1).kept()
    return pieces, list(map(json.loads, pieces.only("facts").collected()["facts"]["json"]))


def _dates_to_go_by(facts: list[dict[str, Any]], data: DataSettings) -> list[str]:
    """The dates of all the pieces, if any piece by itself took its own otherwise."""
    if len({fact["numbers"] for fact in facts} - {None}) > 1:
        raise RecmillError(
            f"the numbers in {data.columns.time!r} look like dates in only a part of the log; if "
            "they just give the order, name that column in `data.columns.position`"
        )
    dates = list(dict.fromkeys(date for fact in facts for date in fact["dates"]))
    (whole := TimeReader(data.day_first))(pd.Series(dates, dtype="str"))
    orders = [fact["order"] for fact in facts if fact["dates"]]
    return dates if any(order != [whole.day_first, whole.year_first] for order in orders) else []


def _decimal_to_go_by(facts: list[dict[str, Any]], data: DataSettings) -> Decimal | None:
    """The mark that some pieces show, if the others may have needed it."""
    found = [fact.get("decimal") for fact in facts]
    if data.decimal or len(marks := set(found) - {None}) != 1 or None not in found:
        return None
    # A piece that did not fail has read 1.234 as a program writes it.
    return marks.pop() if "," in marks or any("error" in fact for fact in facts) else None


def _read(data: DataSettings, dates: Sequence[str], piece: Piece) -> Iterator[Slice]:
    times = TimeReader(data.day_first, data.timezone, dates)

    def told(**facts: object) -> Slice:
        facts |= {"dates": times.telling_dates, "numbers": times.numbers}
        facts["order"] = times.day_first, times.year_first
        return sliced("facts", pd.DataFrame({"json": [json.dumps(facts)]}))

    def sliced(name: str, rows: pd.DataFrame) -> Slice:
        return Slice.of(0, name, piece.number, rows)

    def own(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows[ROW] > piece.head] if piece.head else rows
        return rows.assign(**{ROW: rows[ROW].astype(np.int64) + piece.shift})

    paths: dict[bool, list[Path]] = {False: [], True: []}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for file, content in piece.contents.items():
            (path := Path(file.name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            paths[file.is_test].append(path)
        try:
            log = read_rows(data, paths[False], paths[True], times)
        except RecmillError as error:
            yield told(error=str(error))
            return
    rows, set_aside = own(log.rows), own(log.set_aside)
    yield told(
        rows=len(rows),
        unusable=len(set_aside),
        replaced=log.overlapping,
        newest=newest_in_files(rows).to_dict(),
        decimal=log.decimal,
        notes=log.notes,
    )
    yield sliced("set aside", set_aside.head(_SET_ASIDE_SHOWN))
    yield sliced("rows", rows.astype({FILE: "str"}))
