"""The expectations, checked by Great Expectations."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations import expectations as gxe
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import registry
from great_expectations.expectations.expectation import Expectation

from pipeline.data.events import CONTEXT, OUTCOME
from pipeline.data.reading.ids import as_id
from pipeline.data.validation.limit import Limit
from pipeline.data.validation.report import Finding
from pipeline.data.validation.settings import ValidationSettings
from pipeline.errors import RecmillError, unknown

_SAMPLE_ROWS = 5
_TEXT_ARGUMENTS = ("value_set", "regex", "regex_list", "like_pattern", "like_pattern_list")


@dataclass(frozen=True)
class Suite:
    """Expectations of one table."""

    table: pd.DataFrame
    expectations: list[Expectation]


def of_events(events: pd.DataFrame, settings: ValidationSettings) -> Suite:
    names = as_users_know_them(list(events))
    table = events.set_axis(names, axis=1)
    text_columns = list(table.select_dtypes(exclude=["number", "bool"]))
    return Suite(table, expectations_of(names, text_columns, settings))


def expectations_of(
    columns: list[str], text_columns: Collection[str], settings: ValidationSettings
) -> list[Expectation]:
    return [
        gxe.ExpectTableRowCountToBeBetween(
            min_value=1, description="the export is not empty (after any filters in `data`)"
        ),
        *(
            gxe.ExpectColumnValuesToNotBeNull(
                column=name, description=f"every event has its {name}"
            )
            for name in ("item", "time")
            if name in columns
        ),
        *(
            _users_own(_convert_values(each, text_columns), columns)
            for each in settings.expectations
        ),
    ]


def of_unusable(unusable: int, usable: int, most: float) -> Suite:
    share = unusable / max(1, unusable + usable)
    table = pd.DataFrame(
        [{"rows": unusable + usable, "unusable": unusable, "share_unusable": share}]
    )
    meaning = f"at most {most:.1%} of the rows are unusable (`validation.max_unusable`)"
    return of_limit(Limit(meaning, table, most))


def of_limit(limit: Limit) -> Suite:
    expectation = gxe.ExpectColumnValuesToBeBetween(
        column=limit.table.columns[-1], max_value=limit.most, description=limit.meaning
    )
    return Suite(limit.table.reset_index(drop=True), [expectation])


def validate(suites: Iterable[Suite]) -> list[Finding]:
    asset = quiet_context().data_sources.add_pandas("project").add_dataframe_asset("table")
    definition = asset.add_batch_definition_whole_dataframe("all")
    findings = []
    for suite in suites:
        batch = definition.get_batch({"dataframe": suite.table})
        expectations = gx.ExpectationSuite("suite", expectations=suite.expectations)
        for outcome in batch.validate(expectations, result_format="SUMMARY").results:
            failing = outcome.result.get("partial_unexpected_index_list") or []
            findings.append(finding(outcome, len(suite.table), suite.table.loc[failing]))
    return findings


def quiet_context() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


def finding(outcome: Any, n_rows: int, failing: pd.DataFrame) -> Finding:
    config, result = outcome.expectation_config, outcome.result
    if "unexpected_count" in result:
        observed = f"{result['unexpected_count']:,} of {n_rows:,} rows fail"
    elif "observed_value" in result:
        observed = f"found {result['observed_value']}"
    else:
        errors = outcome.exception_info.values()
        causes = {error["exception_message"] for error in errors if isinstance(error, dict)}
        observed = " ".join(sorted(causes)) or "not met" * (not outcome.success) or "met"
    sample = failing.head(_SAMPLE_ROWS)
    name = f"{config.type}({config.kwargs.get('column', '')})"
    return Finding(name, str(config.description), bool(outcome.success), observed, sample)


def _convert_values(expectation: dict[str, Any], text_columns: Collection[str]) -> dict[str, Any]:
    """Convert the values that `expectation` compares with cells of `text_columns` to text."""

    def convert(value: Any, column_key: str) -> Any:
        if isinstance(value, list):
            return [convert(element, column_key) for element in value]
        is_text = str(expectation.get(column_key)) in text_columns
        return as_id(value) if is_text and value is not None else value

    converted = {
        key: convert(expectation[key], "column") for key in _TEXT_ARGUMENTS if key in expectation
    }
    match expectation.get("value_pairs_set"):
        case list(pairs) if all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            converted["value_pairs_set"] = [
                (convert(first, "column_A"), convert(second, "column_B")) for first, second in pairs
            ]
    if isinstance(partition := expectation.get("partition_object"), dict) and "values" in partition:
        converted["partition_object"] = partition | {
            "values": convert(partition["values"], "column")
        }
    return expectation | converted


def _users_own(given: dict[str, Any], columns: list[str]) -> Expectation:
    arguments, known = dict(given), registry.list_registered_expectation_implementations()
    kind = arguments.pop("type")
    if kind not in known:
        why = unknown("type", kind, known).partition(" (valid")[0]
    elif "column" in arguments and arguments["column"] not in columns:
        why = unknown("column", arguments["column"], columns)
    else:
        told = ", ".join(f"{name} is {value}" for name, value in arguments.items())
        try:
            return registry.get_expectation_impl(kind)(**{"description": told, **arguments})
        except (ValueError, TypeError) as error:
            why = str(error)
    raise RecmillError(f"validation.expectations: {why}")


def as_users_know_them(columns: list[str]) -> list[str]:
    return [_as_users_know_it(name, columns) for name in columns]


def _as_users_know_it(name: str, taken: list[str]) -> str:
    bare = name.removeprefix(CONTEXT).removeprefix(OUTCOME)
    return name if bare in taken or (name != CONTEXT + bare and CONTEXT + bare in taken) else bare
