from pathlib import Path

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.log import read_log
from pipeline.data.settings import DataSettings
from pipeline.data.validation import drift, suite
from pipeline.data.validation.profile import Profile
from pipeline.data.validation.report import as_html, as_text
from pipeline.data.validation.settings import ValidationSettings
from tests.logs import ORDER_COLUMNS, orders

pytestmark = pytest.mark.usefixtures("in_folder")

ALL = orders(days=61).assign(Stars=lambda log: log.index % 5 + 1)
DAYS = (pd.to_datetime(ALL["Order Date"]) - pd.Timestamp("2024-03-01")).dt.days
OLD, NEW = ALL[DAYS < 60], ALL[DAYS == 60]
AN_HOUR_EARLIER = ALL.assign(
    **{"Order Date": pd.to_datetime(ALL["Order Date"]) - pd.Timedelta("1h")}
)


def profile_of(export, **columns):
    export.to_csv("data/log.csv", index=False)
    columns = ORDER_COLUMNS | {"rating": "Stars"} | columns
    data = DataSettings(events="data/log.csv", columns=columns, ties="basket")
    return Profile.parse(Profile.of(read_log(data), data).model_dump(mode="json"))


def complaints(export, before=OLD, window_days=None, **columns):
    profiles = profile_of(before, **columns), profile_of(export, **columns)
    limits = drift.limits(*profiles, ValidationSettings(window_days=window_days))
    findings = suite.validate(map(suite.of_limit, limits))
    return " ".join(as_text(finding) for finding in findings if not finding.passed)


def busy_day():
    copies = [NEW.assign(**{"Customer ID": NEW["Customer ID"] + str(n)}) for n in range(40)]
    return pd.concat([OLD, *copies, NEW.assign(SKU="GIFT-CARD"), NEW.assign(SKU="GIFT-CARD")])


@pytest.mark.parametrize(
    "export",
    [
        pytest.param(OLD, id="the same"),
        pytest.param(ALL.sample(frac=1, random_state=0), id="a new day"),
        pytest.param(busy_day(), id="a busy day"),
        pytest.param(ALL[ALL["Customer ID"] != "c7"], id="a user who was forgotten"),
        pytest.param(
            ALL.assign(Stars=ALL["Stars"].mask(ALL.index == ALL.index[-1], 99)), id="a stray rating"
        ),
        pytest.param(
            pd.concat([OLD, NEW.assign(**{"Customer ID": "c1", "Stars": NEW["Stars"].clip(1, 3)})]),
            id="a day of one harsh user",
        ),
    ],
)
def test_ordinary_change_passes(export):
    assert complaints(export) == ""


@pytest.mark.parametrize(
    ("export", "complaint"),
    [
        (OLD[:-5], "newest time has not gone back"),
        (ALL[DAYS != 20], "2024-03-21"),
        (ALL[ALL.index % 10 > 0], "the past as a whole lost"),
        (ALL[DAYS > 0], "truncated"),
        (pd.concat([ALL, ALL]), "not doubled"),
        (pd.concat([ALL, ALL[DAYS == 20]]), "not doubled: no past day"),
        (pd.concat([ALL, ALL[DAYS == 59]]), "not doubled: no past day"),
        (ALL.assign(SKU=ALL["SKU"].astype(int)), "item ids with leading zeros"),
        (ALL.assign(**{"Customer ID": "k" + ALL["Customer ID"]}), "user ids beginning 'kc'"),
        (pd.concat([OLD, NEW.assign(SKU="P-" + NEW["SKU"])]), "ids keep their format"),
        (pd.concat([ALL, AN_HOUR_EARLIER]), "past days grew"),
        (ALL.assign(SKU="00" + ALL["SKU"]), "item ids of length 5"),
        (ALL.assign(**{"Customer ID": None}), "columns keep their values"),
        (ALL.assign(Stars=None), "columns keep their values"),
        (ALL.assign(Stars=5), "ratings keep their scale"),
        (ALL.assign(Stars=ALL.index % 7 + 1), "ratings keep their scale"),
        (pd.concat([OLD, NEW.assign(Stars=NEW["Stars"] / 2)]), "ratings keep their scale"),
        (ALL.assign(Stars=ALL["Stars"] - 1), "ratings keep their scale"),
        (pd.concat([OLD, NEW.assign(Stars=2 * NEW["Stars"])]), "ratings keep their scale"),
    ],
)
def test_a_broken_export_is_named(export, complaint):
    assert complaint in complaints(export)


def test_a_stated_window_may_roll_but_not_have_holes():
    assert complaints(ALL[DAYS > 10], window_days=50) == ""
    assert complaints(OLD[DAYS[: len(OLD)] > 14], window_days=50) == ""
    assert "truncated" in complaints(ALL[DAYS > 40], window_days=50)
    assert "2024-03-21" in complaints(ALL[(DAYS > 10) & (DAYS != 20)], window_days=50)


def test_a_small_log_may_lose_a_row():
    assert complaints(OLD[1:45], OLD[:45]) == ""


def test_a_log_without_dates_is_judged_as_a_whole():
    undated = {"time": None, "basket": None}
    assert complaints(ALL, OLD[:999], **undated) == ""
    assert "truncated" in complaints(OLD[:-999], **undated)
    assert "doubled" in complaints(pd.concat([ALL, ALL]), **undated)


def test_a_change_that_was_accepted_is_not_raised_again():
    changed = ALL.assign(SKU=ALL["SKU"].mask(DAYS >= 59, "P-" + ALL["SKU"]))
    assert complaints(changed, changed[DAYS < 60]) == ""


def test_the_profile_holds_no_id():
    written = profile_of(ALL).model_dump_json()
    assert not any(f'"{user}"' in written for user in ALL["Customer ID"].unique())
    assert len(written) < Path("data/log.csv").stat().st_size / 100


def failures(events, *expectations):
    own = suite.of_events(events, ValidationSettings(expectations=list(expectations)))
    return [finding for finding in suite.validate([own]) if not finding.passed]


def test_an_empty_export_fails(log):
    assert [finding.observed for finding in failures(log[:0])] == ["found 0"]


def test_users_add_their_own_expectations_and_the_page_shows_cells_as_text(log):
    log["context:device"] = ["<script>"] + ["phone"] * (len(log) - 1)
    expectation = {
        "type": "expect_column_values_to_be_in_set",
        "column": "device",
        "value_set": ["phone"],
    }
    assert failures(log, expectation | {"mostly": 0.99}) == []
    (finding,) = failures(log, expectation)
    assert "1 of 1,800 rows fail" in as_text(finding)
    page = as_html([finding], log[:1])
    assert (page.count("&lt;script&gt;"), page.count("<script")) == (2, 0)


@pytest.mark.parametrize(
    ("expectation", "cause"),
    [
        (
            {"type": "expect_column_values_to_be_uniq"},
            "did you mean 'expect_column_values_to_be_unique'",
        ),
        ({"type": "expect_column_values_to_be_unique", "column": "usr"}, "did you mean 'user'"),
        ({"type": "expect_column_values_to_be_unique", "column": "user", "mosly": 1}, "mosly"),
    ],
)
def test_a_mistyped_expectation_gets_its_cause(log, expectation, cause):
    with pytest.raises(RecmillError, match=cause):
        failures(log, expectation)


@pytest.mark.parametrize(
    ("kind", "arguments", "passes"),
    [
        ("values_to_not_be_in_set", {"value_set": [1]}, False),
        ("values_to_not_be_in_set", {"value_set": [1.0]}, False),
        ("values_to_not_be_in_set", {"value_set": [7]}, True),
        ("values_to_be_in_set", {"value_set": [1, 2, "007"]}, True),
        ("distinct_values_to_contain_set", {"value_set": [1, 2]}, True),
        ("distinct_values_to_equal_set", {"value_set": [1, 2, "007"]}, True),
        ("most_common_value_to_be_in_set", {"value_set": [1]}, True),
        ("values_to_not_match_regex_list", {"regex_list": [2]}, False),
        ("value_lengths_to_be_between", {"min_value": 1, "max_value": 3}, True),
        ("unique_value_count_to_be_between", {"min_value": 3, "max_value": 10}, True),
        ("values_to_be_in_set", {"column": "weight", "value_set": [1]}, True),
    ],
)
def test_expectation_reads_numbers_as_text_on_a_text_column(kind, arguments, passes):
    events = pd.DataFrame({"user": "5", "item": ["1", "1", "2", "007"], "weight": 1.0})
    expectation = {"type": f"expect_column_{kind}", "column": "item", **arguments}
    assert (failures(events, expectation) == []) == passes


def test_expectation_converts_each_column_of_a_pair_separately():
    events = pd.DataFrame({"item": ["1", "2"], "weight": [1.0, 2.0]})
    expectation = {
        "type": "expect_column_pair_values_to_be_in_set",
        "column_A": "item",
        "column_B": "weight",
        "value_pairs_set": [[1, 1], [2, 2]],
    }
    assert failures(events, expectation) == []
