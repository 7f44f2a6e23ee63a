import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.splits import SplitSettings, split
from tests.logs import DAY, START, events_of, leave_one_out, shop_log, small_logs, table

SETTINGS = {
    "leave-one-out": SplitSettings(kind="leave-one-out"),
    "temporal": SplitSettings(kind="temporal", test_days=2, validation_days=2),
    "random": SplitSettings(kind="random", test_share=0.3, validation_share=0.3),
}


def rows_of(part):
    return set(part[["user", "item", "time"]].itertuples(index=False))


@given(small_logs, st.sampled_from(list(SETTINGS)))
def test_every_basket_lands_whole_in_one_part(log, kind):
    log = pd.concat([log, shop_log(users=6)])
    try:
        parts = vars(split(events_of(log), SETTINGS[kind], "basket"))
    except RecmillError:
        reject()
    together = pd.concat(parts, names=["part"]).reset_index("part")
    assert len(together) == len(log)
    assert (together.groupby(["user", "time"])["part"].nunique() == 1).all()
    if kind != "random":
        place = together["part"].map(list(parts).index)
        in_time_order = place.take(together["time"].argsort().to_numpy())
        owners = together["user"].take(together["time"].argsort().to_numpy())
        assert in_time_order.groupby(owners.to_numpy()).is_monotonic_increasing.all()


def test_leave_one_out_under_both_tie_rules():
    log = table("a p 1", "a q 2", "a s 3", "a r 3", "b p 1", "b q 2", "c p 1")
    baskets, rows = leave_one_out(log, "basket"), leave_one_out(log, "file-order")
    assert baskets.test["item"].tolist() == ["r", "s", "q"]
    assert baskets.validation["item"].tolist() == ["q"]
    assert rows.test["item"].tolist() == ["r", "q"]
    assert rows.validation["item"].tolist() == ["s"]
    assert baskets.train["user"].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(("strays", "days_ahead"), [(1, 20), (15, 200), (200, 30_000)])
def test_far_future_dates_do_not_move_the_windows(log, strays, days_ahead):
    future = log.head(strays).assign(time=START + days_ahead * DAY)
    clean, dirty = (
        split(events_of(rows), SETTINGS["temporal"], "basket")
        for rows in (log, pd.concat([log, future]))
    )
    assert clean.test["time"].min() > log["time"].max() - 2 * DAY
    for name in vars(clean):
        assert rows_of(getattr(dirty, name)) == rows_of(getattr(clean, name))


def test_a_random_split_keeps_old_rows_in_place_as_data_grows():
    log = shop_log(users=300)
    before, after = (
        split(events_of(rows), SETTINGS["random"], "basket") for rows in (log[:900], log)
    )
    assert rows_of(before.test) < rows_of(after.test)
    assert rows_of(before.train) < rows_of(after.train)
    assert len(after.test) / len(log) == pytest.approx(0.3, abs=0.03)
    reseeded = SETTINGS["random"].model_copy(update={"seed": 1})
    assert rows_of(split(events_of(log), reseeded, "basket").test) != rows_of(after.test)


def test_a_given_split_carves_validation_from_training(log):
    events = events_of(log)
    events["given_test"] = events["step"] >= 10
    parts = split(events, SplitSettings(kind="given"), "basket")
    assert rows_of(parts.test) == rows_of(events[events["given_test"]])
    assert len(parts.validation) == pytest.approx(150, abs=40)


def test_an_empty_part_is_named():
    with pytest.raises(RecmillError, match="none of the 2 positive events for validation"):
        leave_one_out(table("a x 1", "a y 2"))
