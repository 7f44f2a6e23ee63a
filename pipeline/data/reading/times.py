"""Times in any usual spelling, as Unix seconds."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from pipeline.data.events import DAY, FIRST_UNIX_TIME
from pipeline.data.reading.numbers import plain_numbers
from pipeline.errors import RecmillError

_YEAR_1900, _YEAR_10000 = -2_208_988_800, 253_402_300_800
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (20_000, 80_000), 25_569
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:(\d\d)(\d\d)(\d\d)?)?$"
_CLOCK = r"(?i)(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?(?:\s*(?P<half>[ap])\.?m\.?)?"
_DOTTED_CLOCK = r"^([^:]*\d[ T]\d\d?)\.(\d\d)\.(\d\d)$"
_TWO_NUMBERS_FIRST = r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?!\d)"
_SHORT_PART_FIRST = r"(?:^|[^\d:./-])\d\d?[./-] ?\d\d?[./-]"
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONE_HOURS |= {"PDT": -7, "WET": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_CHUNK_ROWS = 1 << 18
_PROBED = 1000
_TRIES_BEFORE_GIVING_UP = 2000


class TimeReader:
    """Reads one column. Afterwards it holds what the cells showed, if they showed it.

    Where the column is only a part of a log, `dates` are the other parts' `telling_dates`.
    """

    def __init__(
        self, day_first: bool | None = None, timezone: str = "UTC", dates: Iterable[str] = ()
    ) -> None:
        self.day_first, self._timezone, self.telling_dates = day_first, timezone, list(dates)
        self.year_first = False
        # What a column of numbers was taken for.
        self.numbers: str | None = None

    def __call__(self, column: pd.Series) -> pd.Series:
        """What is no time between the years 1900 and 9999 is missing."""
        if pd.api.types.is_datetime64_any_dtype(column):
            moments = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
            return moments.dt.total_seconds()
        cells = column.reset_index(drop=True)
        if pd.api.types.is_numeric_dtype(cells):
            seconds = self._from_numbers(plain_numbers(cells), len(cells))
        else:
            seconds = self._from_text(cells.astype("str"))
        return seconds.where(seconds.between(_YEAR_1900, _YEAR_10000)).set_axis(column.index)

    def _from_text(self, text: pd.Series) -> pd.Series:
        starts = range(0, max(1, len(text)), _CHUNK_ROWS)
        seconds = pd.concat([self._iso(text.iloc[at : at + _CHUNK_ROWS]) for at in starts])
        left = text[seconds.isna() & text.notna()]
        numbers = plain_numbers(left).dropna()
        if len(numbers) < len(left):
            spelled = left[~left.index.isin(numbers.index)]
            seconds.iloc[spelled.index] = self._spelled_out(spelled).to_numpy()
        seconds.iloc[numbers.index] = self._from_numbers(numbers, len(text)).to_numpy()
        return seconds

    def _iso(self, text: pd.Series) -> pd.Series:
        """The quick way, for a stretch of ISO 8601 that is all with offsets or all without."""
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                # A failing cast is slow, so one cell goes first.
                pa.array(text.head(1)).cast(pa.timestamp("ns", zone))
                ticks = pa.array(text).cast(pa.timestamp("ns", zone)).cast(pa.int64())
                whole, rest = np.divmod(np.asarray(ticks.fill_null(0)), 10**9)
                seconds = pd.Series(whole + rest / 1e9, text.index).where(text.notna())
                return seconds if zone else self._from_local(seconds)
        return pd.Series(np.nan, text.index)

    def _from_numbers(self, numbers: pd.Series, rows_in_all: int) -> pd.Series:
        probe = numbers.dropna().iloc[:: max(1, len(numbers) // _PROBED)]
        is_compact = _digits(probe).str.match(_COMPACT).mean() > 0.5
        is_days = probe.between(*_SPREADSHEET_DAYS).mean() > 0.98
        if 2 * len(numbers) > rows_in_all:
            self.numbers = "dates" if is_compact or is_days else "seconds or counts"
        if is_compact:
            spelled = _digits(numbers).str.replace(_COMPACT, r"\1-\2-\3 \4:\5:\6", regex=True)
            return self._spelled_out(spelled.str.rstrip(": ").where(spelled.str.contains("-")))
        if is_days:
            days = numbers.where(numbers.between(*_SPREADSHEET_DAYS)) - _SPREADSHEET_1970
            return self._from_local((days * DAY).round())
        for _ in ("milli", "micro", "nano"):
            numbers = numbers.mask(numbers > _YEAR_10000, numbers / 1000)
        small = numbers < FIRST_UNIX_TIME
        # Among real times, 0 or -1 stands for none.
        return numbers if 2 * small.sum() >= rows_in_all else numbers.mask(numbers < DAY)

    def _spelled_out(self, text: pd.Series) -> pd.Series:
        """The clock is cut out, which leaves few enough distinct dates for dateutil to read."""
        if text.head(_PROBED).str.contains(_DOTTED_CLOCK.replace("(", "(?:")).any():
            text = text.str.replace(_DOTTED_CLOCK, r"\1:\2:\3", regex=True)
        codes, distinct = text.str.replace(_CLOCK, "00:00", n=1, regex=True).factorize()
        written = pd.Series([*distinct, *self.telling_dates], dtype="str")
        self.telling_dates = written[written.str.contains(_SHORT_PART_FIRST)].unique().tolist()
        dates = _with_leading_century(written) if self.day_first is None else written
        self.year_first |= dates is not written
        self._settle_order(dates)
        dates = dates[: len(distinct)]
        midnights, failures = np.full((len(dates) + 1, 2), np.nan), 0
        for place, date in enumerate(dates):
            if found := self._midnight(date):
                midnights[place] = found
            elif (failures := failures + 1) > max(_TRIES_BEFORE_GIVING_UP, 0.9 * place):
                break
        local, offsets = midnights[codes].T
        local = local + _clock_seconds(text)
        return (local - offsets).fillna(self._from_local(local))

    def _settle_order(self, dates: pd.Series) -> None:
        parts = dates.str.extract(_TWO_NUMBERS_FIRST).dropna()
        first, second = parts[0].astype(int), parts[2].astype(int)
        by_day, by_month = (first > 12).any(), (second > 12).any()
        unclear = parts[(first <= 12) & (second <= 12) & (first != second)]
        if self.day_first is not None:
            return
        if by_day != by_month:
            self.day_first = bool(by_day)
        elif len(unclear) and not by_month and (unclear[1] == ".").all():
            self.day_first = True
        elif len(unclear):
            example = dates[unclear.index[0]].partition(" 00:00")[0]
            why = "others are written both ways" if by_day else "no other date shows which"
            raise RecmillError(
                f"the date {example!r} may have its day or its month "
                f"first, and {why}; say so with `--set data.day_first=true` or `false`"
            )

    def _midnight(self, date: str) -> tuple[float, float] | None:
        """The date's local seconds, and its offset from UTC if it has one."""
        day_first = bool(self.day_first) and not date[:4].isdigit()
        # dateutil reads GMT+1 as POSIX does, an hour behind; people mean an hour ahead.
        date = re.sub(r"(GMT|UTC)(?=[+-])| \(.*\)$", "", date)
        zones = {name: hours * 3600 for name, hours in _ZONE_HOURS.items()}
        try:
            with warnings.catch_warnings(action="error"):
                one, other = (
                    parser.parse(date, default=default, dayfirst=day_first, tzinfos=zones)
                    for default in (datetime(1904, 1, 1), datetime(1908, 3, 3))
                )
                offset = one.utcoffset()
        except (ValueError, OverflowError, Warning):
            return None
        # Where the two differ, part of the date was missing and came from the default.
        if one != other or self._was_swapped(date, one):
            return None
        local = (one.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        return local, np.nan if offset is None else offset.total_seconds()

    def _was_swapped(self, date: str, read: datetime) -> bool:
        """dateutil reads 13/01 as January even when it is told that months come first."""
        parts = re.search(_TWO_NUMBERS_FIRST, date)
        if not parts or self.day_first is None:
            return False
        return int(parts[1]) != (read.day if self.day_first else read.month)

    def _from_local(self, seconds: pd.Series) -> pd.Series:
        if self._timezone == "UTC":
            return seconds
        # Every zone changes its offset on a quarter of an hour.
        codes, quarters = (seconds.where(seconds.between(_YEAR_1900, 9e9)) // 900).factorize()
        local = pd.to_datetime(quarters * 900, unit="s")
        aware = local.tz_localize(
            self._timezone, ambiguous=np.ones(len(local), bool), nonexistent="shift_forward"
        )
        offsets = (local - aware.tz_convert(None)).total_seconds()
        return seconds - np.append(offsets, 0)[codes]


def _with_leading_century(dates: pd.Series) -> pd.Series:
    """`24/01/31` begins with its year if its last number varies most, as a log's days do."""
    parts = dates.str.extract(r"^(\d\d)[./-](\d\d?)[./-](\d\d?)(?!\d)").dropna().astype(int)
    if (parts[0] > 12).all() and (parts[2] <= 31).all() and parts.nunique().idxmax() == 2:
        return dates.mask(dates.index.isin(parts.index), "20" + dates)
    return dates


def _digits(numbers: pd.Series) -> pd.Series:
    whole = numbers.where((numbers % 1 == 0) & numbers.between(0, 1e15))
    return whole.astype("int64[pyarrow]").astype("str")


def _clock_seconds(text: pd.Series) -> pd.Series:
    """0 where there is no clock, and missing where it cannot be one."""
    clock = pc.extract_regex(pa.array(text), _CLOCK)
    hour, minute, second, half = (
        pc.struct_field(clock, name).to_pandas().set_axis(text.index)
        for name in ("h", "m", "s", "half")
    )
    hour, minute, second = (
        plain_numbers(part.mask(part == "").str.replace(",", ".")).fillna(0)
        for part in (hour, minute, second)
    )
    half = half.str.lower()
    hour = hour.mask(half.isin(["a", "p"]), hour % 12 + 12 * (half == "p"))
    return (3600 * hour + 60 * minute + second).where((hour <= 24) & (minute < 60) & (second < 61))
