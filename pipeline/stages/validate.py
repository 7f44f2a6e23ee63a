"""Stop the run if the export breaks an expectation, or else remember it as the accepted one."""

import os
import time
from dataclasses import replace

import pandas as pd
from pyarrow import parquet

from pipeline.data.context import PREVIOUS_ITEM
from pipeline.data.leakage import check_leakage
from pipeline.data.validation import drift
from pipeline.data.validation.profile import Profile
from pipeline.data.validation.report import Finding, as_html, as_text, rows_as_text
from pipeline.data.validation.settings import ValidationSettings
from pipeline.errors import RecmillError
from pipeline.files import read_json, write_json, write_text
from pipeline.hiding import hidden
from pipeline.project import ACCEPT_DATA, ACCEPTED
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say

_DERIVED = ("step", PREVIOUS_ITEM)
_IF_INTENDED = (
    "If the change is intended, `recmill run --accept-data` accepts it. If the source keeps only "
    "recent days, set `validation.window_days`."
)
_SETTINGS_CHANGED = (
    "`data.events`, `data.columns` or `data.timezone` has changed since the last accepted export."
)


def run() -> None:
    settings = ValidationSettings.parse(param("validation"))
    now = Profile.parse(read_json(paths.PROFILE))
    accepted = read_json(ACCEPTED) if ACCEPTED.exists() else None
    before = Profile.parse(accepted["profile"]) if accepted else None
    check_leakage(now.item_dependence, settings.trusted_context, "validation.trusted_context")

    # Great Expectations would load them, which takes longer than the checks.
    with hidden("botocore", *["pyspark"] * (not on_spark())):
        from pipeline.data.validation import suite

    unusable = suite.of_unusable(now.unusable, now.rows, settings.max_unusable)
    own = [*(_by_spark if on_spark() else _here)(settings), *suite.validate([unusable])]
    limits = drift.limits(before, now, settings) if now.rows else ()
    changes = suite.validate(map(suite.of_limit, limits))
    waived = [each for each in changes if not each.passed and os.environ.get(ACCEPT_DATA)]
    changes = [_waived(each) if os.environ.get(ACCEPT_DATA) else each for each in changes]

    set_aside = pd.read_csv(paths.SET_ASIDE, dtype="str", keep_default_na=False, nrows=5)
    findings = sorted([*own, *changes], key=lambda f: (f.passed, f.expectation, f.meaning))
    write_text(paths.VALIDATION_REPORT, as_html(findings, set_aside))
    if failures := [as_text(finding) for finding in findings if not finding.passed]:
        if now.unusable > settings.max_unusable * (now.rows + now.unusable):
            failures.append(f"From {paths.SET_ASIDE}:\n{rows_as_text(set_aside)}")
        if not all(finding.passed for finding in changes):
            if before and before.reading != now.reading:
                failures.append(_SETTINGS_CHANGED)
            failures.append(_IF_INTENDED)
        raise RecmillError(
            "\n\n".join([f"the data failed validation; see {paths.VALIDATION_REPORT}", *failures])
        )

    grew = not before or now.rows > before.rows or (now.newest or 0) > (before.newest or 0)
    grown_at = accepted["grown_at"] if accepted and not grew else time.time()
    write_json(ACCEPTED, {"grown_at": grown_at, "profile": now.model_dump()})
    write_text(paths.VALIDATED, "the events are valid\n")
    met = len(findings) - len(waived)
    say(f"{met} expectations met" + f", {len(waived)} waived" * bool(waived))


def _here(settings: ValidationSettings) -> list[Finding]:
    from pipeline.data.validation import suite

    columns = [name for name in parquet.read_schema(paths.EVENTS).names if name not in _DERIVED]
    return suite.validate(
        [suite.of_events(pd.read_parquet(paths.EVENTS, columns=columns), settings)]
    )


def _by_spark(settings: ValidationSettings) -> list[Finding]:
    from pipeline.spark.tables import Stored, read_rows
    from pipeline.spark.validation import validate_events
    from pipeline.stages import cluster

    events = read_rows(cluster.spark(), paths.EVENTS).drop(*_DERIVED)
    return validate_events(events, Stored.at(paths.EVENTS).rows, settings)


def _waived(finding: Finding) -> Finding:
    if finding.passed:
        return finding
    return replace(finding, passed=True, observed=f"{finding.observed}, waived by --accept-data")
