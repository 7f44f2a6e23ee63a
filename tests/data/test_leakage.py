import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline import RecmillError
from pipeline.data.frames import from_table
from pipeline.data.leakage import count_context_values, measure_item_dependence
from tests.data.stages import validate_export, write_file
from tests.logs import DAY, START

ROW_COUNT = 2000


def make_events(item_count):
    rng = np.random.default_rng(0)
    users, items = rng.integers(200, size=ROW_COUNT), rng.integers(item_count, size=ROW_COUNT)
    draws = rng.random(ROW_COUNT)
    brands = pd.Series(items % 8).astype("str")
    return pd.DataFrame(
        {
            "user": users,
            "item": items,
            "time": START + items % 7 * DAY + np.arange(ROW_COUNT),
            "brand": brands,
            "noisy_brand": brands.mask(draws < 0.1, "other"),
            "brand_missing_at_random": brands.mask(draws < 0.5),
            "organic_flag": pd.Series("yes", range(ROW_COUNT)).mask(items % 4 > 0),
            "device": np.where(draws < 0.5, "phone", "desktop"),
            "rare_device": np.where(draws < 0.99, "phone", "watch"),
            "correlated_device": np.where((draws < 0.8) == (items % 2), "phone", "desktop"),
            "country": users % 5,
            "session": np.arange(ROW_COUNT),
            "constant": "web",
        }
    )


def measure_dependence(events, field):
    counts = count_context_values(from_table(events, "basket", [field]))
    return measure_item_dependence(counts).get(field, 0)


@pytest.mark.parametrize("item_count", [60, 1000])
@pytest.mark.parametrize(
    "field", ["brand", "noisy_brand", "brand_missing_at_random", "organic_flag"]
)
def test_fit_refuses_context_that_the_item_determines(field, item_count):
    with pytest.raises(RecmillError, match=f"'{field}' leaks the target"):
        pipeline.fit(make_events(item_count), "fm", context=[field], epochs=1)


@pytest.mark.parametrize("item_count", [60, 5000, 1_000_000])
@pytest.mark.parametrize(
    "field",
    [
        "device",
        "rare_device",
        "correlated_device",
        "country",
        "session",
        "constant",
        "time.weekday",
    ],
)
def test_item_dependence_is_low_for_legitimate_context(field, item_count):
    assert measure_dependence(make_events(item_count), field) < 0.5


def test_item_dependence_ignores_one_users_repeats():
    events = make_events(1_000_000)
    assert measure_dependence(pd.concat([events] * 3), "device") == 0


@pytest.mark.usefixtures("in_folder")
def test_validate_refuses_leaking_context_unless_trusted():
    write_file("data/events/log.csv", make_events(60))
    with pytest.raises(RecmillError, match="'brand' leaks the target"):
        validate_export(context=["device", "brand"])
    validate_export({"trusted_context": ["brand"]}, context=["device", "brand"])
