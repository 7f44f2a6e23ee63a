"""Validation's findings, for a terminal and as a page."""

from dataclasses import dataclass
from html import escape

import pandas as pd

from pipeline.page import page


@dataclass(frozen=True)
class Finding:
    expectation: str
    meaning: str
    passed: bool
    observed: str
    sample: pd.DataFrame


def as_html(findings: list[Finding], set_aside: pd.DataFrame) -> str:
    """`set_aside` is a few of the rows that were."""
    passed = sum(finding.passed for finding in findings)
    sections = list(map(_section, findings))
    if not set_aside.empty:
        sections.append(f"<h2>Some of the rows that were set aside</h2>{_table(set_aside)}")
    return page(f"Data validation: {passed} of {len(findings)} expectations met", sections)


def as_text(finding: Finding) -> str:
    summary = f"{finding.expectation} expects that {finding.meaning}: {finding.observed}"
    return summary if finding.sample.empty else f"{summary}\n{rows_as_text(finding.sample)}"


def rows_as_text(rows: pd.DataFrame) -> str:
    return rows.to_string(index=False, na_rep="", float_format=_number)


def _section(finding: Finding) -> str:
    state = "passed" if finding.passed else "failed"
    return (
        f'<section class="{state}"><h2>{state.title()}: {escape(finding.meaning)}</h2>'
        f"<p><code>{escape(finding.expectation)}</code>, {escape(finding.observed)}</p>"
        f"{'' if finding.sample.empty else _table(finding.sample)}</section>"
    )


def _table(rows: pd.DataFrame) -> str:
    return rows.to_html(index=False, na_rep="", border=0, float_format=_number)


def _number(value: float) -> str:
    return f"{value:.12g}"
