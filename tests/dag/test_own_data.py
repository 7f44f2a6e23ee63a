import json

import pandas as pd
import pytest

from tests.dag.project import Project
from tests.dag.results import get_changed_stages
from tests.logs import orders, shop_log

ORDERS = orders(days=33)
DAYS = pd.to_datetime(ORDERS["Order Date"]).dt.day_of_year - 60


def events_in(project):
    return len(pd.read_parquet(project / "artifacts/events.parquet"))


@pytest.mark.slow
def test_thirty_daily_files(tmp_path):
    (inbox := tmp_path / "in box").mkdir()

    def send(day, rows=None, name=None):
        rows = ORDERS[day == DAYS] if rows is None else rows
        rows.to_csv(inbox / (name or f"day {day}.csv"), index=False)

    gap, quiet, twice = 7, 12, ORDERS[DAYS == 3][:1]
    for day in set(range(1, 31)) - {gap}:
        send(day)
    send(3, pd.concat([ORDERS[DAYS == 3], twice]))
    send(10, ORDERS[DAYS.isin([9, 10])])
    send(quiet, ORDERS[:0])
    send(20, name="day 20 (1).csv")
    expected = (~DAYS.isin([gap, quiet]) & (DAYS <= 30)).sum() + len(twice)

    project = Project.init(tmp_path / "my shop", "--data", inbox)
    assert "30 files, append mode" in project.said
    assert "the champion is version 1" in project.run("recmill", "run")
    assert events_in(project) == expected
    assert "Thing 0" in project.run("recmill", "recommend", "--user", "c1")

    send(30)
    (inbox / "day 1.csv").unlink()
    output = project.run("recmill", "run")
    assert get_changed_stages(project) == {}
    stale_message = "The source has not grown since"
    assert stale_message in output
    grown_at = project.json(".recmill/accepted.json")["grown_at"]
    assert "its newest event is from 2024-03-30" in output

    send(gap)
    send(31)
    send(30, pd.concat([ORDERS[DAYS == 30]] * 2))
    assert "not doubled" in project.run("recmill", "run", fails=True)
    send(30)
    output = project.run("recmill", "run")
    assert "the champion is version 2" in output
    assert project.json(".recmill/accepted.json")["grown_at"] > grown_at
    assert stale_message not in output
    assert events_in(project) == expected + DAYS.isin([gap, 31]).sum()
    assert json.loads(project.run("recmill", "explore", "--json"))["events"] == events_in(project)


@pytest.mark.slow
def test_run_reads_every_event_after_a_rolling_export_renames_a_column(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    events = shop_log(users=250).sort_values("time")
    events[:2000].to_csv(inbox / "log.csv", index=False)
    project = Project.init(tmp_path / "shop", "--data", inbox)
    project.run("dvc", "repro", "validate")
    events[1999:].rename(columns={"time": "event_time"}).to_csv(inbox / "log.csv", index=False)
    assert "`data.aliases`" in project.run("recmill", "run", "--no-release", fails=True)

    project.run("recmill", "run", "--no-release", "--set", "data.columns.time=event_time")
    assert events_in(project) == 3000
    # The past is compared with the export that was accepted under the former name.
    (project / "data/source/events/log.earlier-1.csv").unlink()
    assert "the export is not truncated" in project.run("dvc", "repro", "validate", fails=True)


@pytest.mark.slow
def test_run_accepts_numeric_and_text_keys_in_outcomes(tmp_path):
    events = shop_log()
    events["kind"] = ["gift" if index % 12 == 5 else 1 for index in events.index]
    events.to_csv(tmp_path / "log.csv", index=False)
    project = Project.init(tmp_path / "shop", "--data", "log.csv")
    project.set("data.outcomes", {"kind": {1: 1, "gift": 0}})
    assert "150 not positive" in project.run("recmill", "run", "--no-release")


def test_yesterdays_export_is_stopped_until_it_is_accepted(project):
    yesterdays = (project / "data/log.csv").read_text()
    project.append("data/log.csv", "u0,i9,2023-11-27\n")
    project.run("dvc", "repro", "validate")
    (project / "data/log.csv").write_text(yesterdays)
    assert "its newest time has not gone back" in project.run("dvc", "repro", fails=True)
    assert "1 waived" in project.run("recmill", "run", "--accept-data")

    (project / "data/log.csv").write_text(yesterdays[: len(yesterdays) // 2].rpartition("\n")[0])
    assert "`recmill run --accept-data`" in project.run("recmill", "run", fails=True)
    assert project.versions() == 1
