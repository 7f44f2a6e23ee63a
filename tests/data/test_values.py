from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.reading.ids import as_text, without_point_zero
from pipeline.data.reading.numbers import as_numbers
from pipeline.data.reading.times import TimeReader


def seconds(*cells, **settings):
    return TimeReader(**settings)(pd.Series(cells)).fillna(-1).tolist()


def moment(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "value",
    [
        1_700_000_000,
        "1700000000",
        "1700000000.0",
        20231114221320,
        "1700000000000",
        "2023-11-14T22:13:20Z",
        "2023-11-14 23:13:20+01:00",
        "2023-11-14 17:13:20 -0500",
        "2023-11-14 22:13:20.000 UTC",
        "2023/11/14 22:13:20",
        "14/11/2023 22:13:20",
        "14.11.23, 22:13:20",
        "14.11.2023 22.13.20",
        "22:13:20 14.11.23",
        "11/14/2023 10:13:20 PM",
        "Nov 14, 2023 5:13:20pm EST",
        "14-Nov-2023 22:13:20",
        "Tue, 14 Nov 2023 22:13:20 GMT",
        "Tue Nov 14 2023 23:13:20 GMT+0100 (Central European Standard Time)",
        "45244.92592593",
        pd.Timestamp("2023-11-14 22:13:20"),
    ],
)
def test_spellings_of_one_time(value):
    assert seconds(value) == [1_700_000_000]


def test_a_short_year_comes_first_where_the_last_number_varies_more():
    assert seconds("24/01/30", "24/01/31") == seconds("30/01/24", "31/01/24")
    assert seconds("15/12/23", "15/01/24") == seconds("2023-12-15", "2024-01-15")


@given(
    st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2040, 1, 1)), max_size=8),
    st.sampled_from(
        ["%d/%m/%Y %H:%M", "%m-%d-%Y %I:%M %p", "%Y.%m.%d %H:%M", "%B %d, %Y at %H:%M"]
    ),
)
def test_any_times_survive_any_spelling(times, spelling):
    times = [each.replace(second=0, microsecond=0) for each in [datetime(2024, 3, 25), *times]]
    assert seconds(*(each.strftime(spelling) for each in times)) == [
        each.replace(tzinfo=UTC).timestamp() for each in times
    ]


def test_spellings_may_be_mixed_and_what_is_no_date_is_missing():
    cells = ["2024-01-02", "2 Jan 2024", "1704153600", "May", "soon", "2024-02-30", "0", None]
    assert seconds(*cells, "2024-01-02 25:61") == [moment(2024, 1, 2)] * 3 + [-1] * 6


def test_day_or_month_first_is_shown_told_or_asked():
    assert seconds("01/02/2024", "13/02/2024")[0] == moment(2024, 2, 1)
    assert seconds("01/02/2024", "01/13/2024")[0] == moment(2024, 1, 2)
    assert seconds("01/02/2024", "01/13/2024", day_first=True) == [moment(2024, 2, 1), -1]
    for others in ([], ["13/02/2024", "01/13/2024"]):
        with pytest.raises(RecmillError, match=r"'01/02/2024' may have its day.*data\.day_first"):
            seconds("01/02/2024 10:00", *others)


def test_the_time_zone_is_for_times_that_have_none():
    cells = ["2024-01-02 01:00", "2024-07-02 02:00", "2024-07-02T00:00:00Z"]
    expected = [moment(2024, 1, 2), moment(2024, 7, 2), moment(2024, 7, 2)]
    assert seconds(*cells, timezone="Europe/Paris") == expected
    assert seconds(*cells[:2], timezone="Europe/Paris") == expected[:2]


def test_numbers_as_times():
    assert seconds("19700102", "197001030001", "00000000") == [86_400, 172_860, -1]
    assert set(seconds(17 * 10**8, 17 * 10**11, 17 * 10**17)) == {17 * 10**8}
    assert seconds("0", "1", "2") == [0, 1, 2]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4,5", "1.234,5", "1.234", "-2"], [4.5, 1234.5, 1234, -2]),
        (["4.5", "1,234", "(2)"], [4.5, 1234, -2]),
        (["1.234", "1 000", "1e3", "many", "inf"], [1.234, 1000, 1000, -1, -1]),
    ],
)
def test_spellings_of_numbers(cells, numbers):
    assert as_numbers(pd.Series(cells)).fillna(-1).tolist() == numbers


def test_a_lone_comma_before_three_digits_is_asked_about():
    with pytest.raises(RecmillError, match=r"'1,234'.*data\.decimal"):
        as_numbers(pd.Series(["1", "1,234"]))
    assert [as_numbers(pd.Series(["1,234"]), mark)[0] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize("column", [[7, 8], [7.0, 8.0], ["7", "8"], pd.Categorical([7, 8])])
def test_numbers_as_ids(column):
    assert as_text(pd.Series(column)).tolist() == ["7", "8"]


def test_point_zero_goes_only_where_every_id_has_it():
    assert without_point_zero(pd.Series(["7.0", None, "10.0"])).dropna().tolist() == ["7", "10"]
    versions = pd.Series(["7.0"] * 200 + ["7.1"])
    assert without_point_zero(versions).equals(versions)
