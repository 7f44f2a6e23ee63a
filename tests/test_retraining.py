"""The rules of retraining that need no server."""

from datetime import UTC, datetime

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.events import DAY
from pipeline.data.splits import SplitSettings, split
from pipeline.holdout import Holdout
from pipeline.release.history import Move, hold, lineage
from pipeline.training import Training
from pipeline.tuning.cadence import TuneSettings, split_again
from tests.logs import START, events_of, shop_log


def moves(*steps):
    actions = {"+": "promote", "<": "rollback", "=": "resume"}
    return [
        Move(action=actions[step[0]], version=step[1], holds=step.endswith("!")) for step in steps
    ]


@pytest.mark.parametrize(
    ("history", "versions", "is_held"),
    [
        (moves(), "", False),
        (moves("+1", "+2", "+3", "<2!"), "12", True),
        (moves("+1", "+2", "<1!", "=1", "+4"), "14", False),
        (moves("+1", "+2", "<1!", "=1", "+4", "<2!"), "12", True),
        (moves("+1", "+2", "+3", "+1!"), "231", True),
    ],
)
def test_a_rollback_never_lands_on_a_version_that_was_rolled_back(history, versions, is_held):
    assert ("".join(lineage(history)), bool(hold(history))) == (versions, is_held)


@pytest.mark.parametrize("kind", ["temporal", "leave-one-out", "random"])
def test_studies_see_the_same_events_all_through_a_period_and_no_test_event(kind):
    log, settings = shop_log(length=60), SplitSettings(kind=kind, test_days=2, validation_days=2)
    boundary = (START // (20 * DAY) + 3) * 20 * DAY

    def on(day):
        parts = split(events_of(log[log["time"] < boundary + day * DAY]), settings, "basket")
        holdout = Holdout(
            parts.train, parts.validation, parts.validation[["user", "item"]], Training()
        )
        start = TuneSettings(every=20).period_start(holdout)
        studied = holdout.as_it_was(start, split_again(settings), "basket", False)
        assert pd.concat([studied.fitted, studied.held_out]).merge(parts.test).empty
        return start, studied.fitted.to_numpy().tolist(), studied.held_out.to_numpy().tolist()

    assert on(4) == on(9)
    assert (on(-1)[0], on(4)[0]) == (boundary - 20 * DAY, boundary)


def test_a_timetable_keeps_its_zone_and_refuses_what_never_fires():
    from flows.scheduling import slot_after, timetable

    summer = datetime(2027, 7, 1, tzinfo=UTC)
    assert slot_after(timetable("0 3 * * *", "Europe/Paris"), summer) == summer.replace(hour=1)
    for cron, zone in [("0 3 * *", "UTC"), ("0 3 30 2 *", "UTC"), ("0 3 * * *", "Paris")]:
        with pytest.raises(RecmillError, match=r"cron expression|time zone"):
            timetable(cron, zone)
