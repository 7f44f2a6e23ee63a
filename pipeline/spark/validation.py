"""The events' expectations, checked by Great Expectations' Spark engine."""

import great_expectations as gx
import pandas as pd
from pyspark.sql import DataFrame

from pipeline.data.validation import suite
from pipeline.data.validation.report import Finding
from pipeline.data.validation.settings import ValidationSettings

_FORMAT = {"result_format": "BASIC", "include_unexpected_rows": True}


def validate_events(events: DataFrame, n_rows: int, settings: ValidationSettings) -> list[Finding]:
    names = suite.as_users_know_them(events.columns)
    source = suite.quiet_context().data_sources.add_spark("project", persist=False)
    definition = source.add_dataframe_asset("table").add_batch_definition_whole_dataframe("all")
    batch = definition.get_batch({"dataframe": (table := events.toDF(*names))})
    text_columns = [name for name, dtype in table.dtypes if dtype == "string"]
    expectations = gx.ExpectationSuite(
        "suite", expectations=suite.expectations_of(names, text_columns, settings)
    )
    return [
        suite.finding(outcome, n_rows, pd.DataFrame(outcome.result.get("unexpected_rows")))
        for outcome in batch.validate(expectations, result_format=_FORMAT).results
    ]
