"""Detects item or user metadata that is truncated, mismatched or blanked."""

from collections.abc import Iterator

import pandas as pd

from pipeline.data.validation.limit import Limit
from pipeline.strict import Strict

# With fewer ids or values, a large fraction can change by chance.
_MIN_SAMPLE_SIZE = 10
_MAX_LOSS = 0.5
_MAX_JOINT_LOSS = 0.2
# A first item file needs this coverage, or else this many covered items: the catalog of a
# long-tailed log, such as Book-Crossing, may describe only a small fraction of its items.
_MIN_INITIAL_ITEM_COVERAGE = 0.2
_MIN_INITIAL_ITEM_COUNT = 1000
_MIN_VARIED_VALUES = 3


class Coverage(Strict):
    """How many distinct ids some events have, and how many of those have a metadata row."""

    id_count: int
    covered_count: int

    @property
    def fraction(self) -> float:
        return self.covered_count / max(1, self.id_count)


class ColumnCounts(Strict):
    value_count: int
    distinct_count: int


class MetadataProfile(Strict):
    row_count: int
    coverage: Coverage
    # Discontinued items leave the catalog without lowering this.
    recent_coverage: Coverage
    columns: dict[str, ColumnCounts]


def profile_metadata(
    table: pd.DataFrame, side: str, ids: pd.Series, recent_ids: pd.Series
) -> MetadataProfile:
    """`ids` are the distinct ids of all events, and `recent_ids` those of the last week's."""

    def measure_coverage(event_ids: pd.Series) -> Coverage:
        return Coverage(id_count=len(event_ids), covered_count=event_ids.isin(table[side]).sum())

    return MetadataProfile(
        row_count=len(table),
        coverage=measure_coverage(ids),
        recent_coverage=measure_coverage(
            recent_ids if len(recent_ids) >= _MIN_SAMPLE_SIZE else ids
        ),
        columns={
            str(name): ColumnCounts(value_count=column.count(), distinct_count=column.nunique())
            for name, column in table.drop(columns=side).items()
        },
    )


def check_metadata(
    side: str, before: MetadataProfile | None, now: MetadataProfile
) -> Iterator[Limit]:
    """`before` is None if no accepted export had this metadata."""
    if before is None:
        yield _check_initial_coverage(side, now)
    else:
        yield _check_rows(side, before, now)
        yield _check_columns(side, before, now)


def _check_initial_coverage(side: str, now: MetadataProfile) -> Limit:
    coverage = now.recent_coverage
    min_item_count = min(_MIN_INITIAL_ITEM_COUNT, _MIN_INITIAL_ITEM_COVERAGE * coverage.id_count)
    is_sparse = coverage.id_count >= _MIN_SAMPLE_SIZE and (
        not now.coverage.covered_count
        or (side == "item" and coverage.covered_count < min_item_count)
    )
    row = {f"recent_{side}s": coverage.id_count, "with_metadata": coverage.covered_count}
    table = pd.DataFrame([row | {"failed": int(is_sparse)}])
    return Limit(f"`data.{side}s` covers the log's {side}s", table, 0)


def _check_rows(side: str, before: MetadataProfile, now: MetadataProfile) -> Limit:
    row_loss = _compute_loss(before.row_count, now.row_count)
    # A rolling window lowers only the count, and an influx of new ids only the fraction.
    coverage_loss = min(
        _compute_loss(before.coverage.covered_count, now.coverage.covered_count),
        _compute_loss(before.recent_coverage.fraction, now.recent_coverage.fraction),
    )
    failed = (
        max(row_loss, coverage_loss) > _MAX_LOSS or min(row_loss, coverage_loss) > _MAX_JOINT_LOSS
    )
    row = {
        "rows_before": before.row_count,
        "rows_now": now.row_count,
        "coverage_before": round(before.recent_coverage.fraction, 2),
        "coverage_now": round(now.recent_coverage.fraction, 2),
        "failed": int(failed),
    }
    meaning = f"`data.{side}s` is not truncated: it keeps its rows and covers the log's {side}s"
    return Limit(meaning, pd.DataFrame([row]), 0)


def _check_columns(side: str, before: MetadataProfile, now: MetadataProfile) -> Limit:
    rows = []
    for name, old in before.columns.items():
        if (new := now.columns.get(name)) is None or old.value_count < _MIN_SAMPLE_SIZE:
            continue
        # New rows that are not filled in yet lower only the fraction.
        loss = min(
            _compute_loss(old.value_count, new.value_count),
            _compute_loss(
                old.value_count / before.row_count, new.value_count / max(1, now.row_count)
            ),
        )
        is_placeholder = new.distinct_count == 1 and old.distinct_count >= _MIN_VARIED_VALUES
        failed = loss > _MAX_LOSS or is_placeholder
        rows.append(
            (name.split(":", 1)[-1], old.value_count, new.value_count, new.distinct_count, failed)
        )
    columns = ["column", "values_before", "values_now", "distinct_now", "blanked"]
    table = pd.DataFrame(rows, columns=columns).astype({"blanked": int})
    return Limit(f"the columns of `data.{side}s` keep their values", table, 0)


def _compute_loss(before: float, now: float) -> float:
    return 1 - now / before if before else 0
