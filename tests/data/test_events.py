import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.context import of_previous_event
from pipeline.data.events import ordered
from pipeline.data.filters import dense_core
from tests.logs import events_of, small_logs, table


def previous_items(events):
    return pd.Series(of_previous_event(events, "item"), dtype="str").fillna("-").tolist()


def test_a_basket_shares_a_step_and_is_not_its_own_context():
    log = table("a z 1", "a y 2", "a x 2", "a w 3", "b x 9")
    baskets = events_of(log, "basket")
    assert baskets["step"].tolist() == [0, 1, 1, 2, 0]
    assert previous_items(baskets) == ["-", "z", "z", "y", "-"]
    rows = events_of(log, "file-order")
    assert previous_items(rows) == ["-", "z", "y", "x", "-"]


def test_an_order_id_joins_rows_with_different_times():
    log = table("a x", "a y", "a z").assign(time=[1, 3, 2], basket=["first", "first", "second"])
    assert ordered(log, "basket")[["item", "step"]].to_numpy().tolist() == [
        ["x", 0],
        ["y", 0],
        ["z", 1],
    ]


def test_without_times_there_is_no_order_unless_the_rows_have_one():
    log = table("a y", "b x", "a x")
    assert "step" not in ordered(log, "basket")
    assert ordered(log, "basket", rows_in_order=True)["item"].tolist() == ["y", "x", "x"]


@given(small_logs)
def test_row_order_does_not_matter_under_the_basket_rule(log):
    assert events_of(log).equals(events_of(log.sample(frac=1, random_state=0)))


@given(small_logs, st.sampled_from([1, 0.37]))
def test_the_order_is_that_of_a_plain_sort(log, unit):
    log = log.assign(time=log["time"] * unit, weight=np.arange(len(log)) % 3)
    columns = ["user", "time", "item", "weight"]
    plain = log.sort_values(columns, ignore_index=True)
    assert ordered(log, "basket")[columns].equals(plain[columns])


def test_the_core_is_reached_by_repeated_removal():
    log = table("a x", "a y", "b x", "b y", "c y", "c z", "d z")
    assert dense_core(log, 2, 2).tolist() == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (pd.DataFrame({"user": ["a"], "product": ["x"]}), "no 'item' column"),
        (pd.DataFrame({"user": [], "item": []}), "no rows"),
        (pd.DataFrame({"user": ["a", "b"], "item": ["x", None]}), "'item' is missing.*row 1"),
        (table("a x 2024-01-01", "a y 01/02/2024"), "01/02/2024"),
    ],
)
def test_a_bad_table_gets_its_cause(log, cause):
    with pytest.raises(RecmillError, match=cause):
        events_of(log)
