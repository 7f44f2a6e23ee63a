"""Which files stay in `data/source/` in `append` mode."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data.sources.refresh import refresh
from pipeline.files import write_json
from tests.dag.project import Project
from tests.data.source_helpers import (
    accept_data,
    make_csv,
    read_items,
    read_stored_files,
    refresh_events,
)
from tests.logs import orders
from tests.onboarding.commands import init

pytestmark = pytest.mark.usefixtures("in_folder")


def deliver(**contents):
    """Refresh from a directory that has exactly these files."""
    shutil.rmtree("inbox", ignore_errors=True)
    Path("inbox").mkdir()
    for name, content in contents.items():
        Path(f"inbox/{name}.csv").write_bytes(content)
    return refresh_events("inbox")


def test_refresh_drops_an_unaccepted_file_that_left_the_source():
    deliver(a=make_csv("a"))
    accept_data()
    deliver(bad=b"error", b=make_csv("b"))
    assert deliver(b=make_csv("b")) == 1
    assert read_items() == "ab"
    assert Path(".recmill/rejected/events/bad.csv").read_bytes() == b"error"


CONTENTS = st.sampled_from([b"", b"error", make_csv("a"), make_csv("ab"), make_csv("c", time=2)])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.dictionaries(st.sampled_from("abc"), CONTENTS), max_size=4))
def test_refresh_restores_accepted_files_after_any_rejected_deliveries(deliveries):
    shutil.rmtree("data")
    deliver(a=make_csv("a"), b=make_csv("b"))
    accept_data()
    expected = read_stored_files()
    for contents in [*deliveries, {}]:
        deliver(**contents)
    assert read_stored_files() == expected


def test_refresh_does_not_count_a_pending_file_as_changed_again():
    deliver(a=make_csv("a"))
    assert deliver(a=make_csv("a")) == 0


def test_refresh_keeps_files_that_have_no_record():
    deliver(a=make_csv("a"))
    shutil.rmtree(".recmill")
    deliver(bad=b"error")
    deliver(b=make_csv("b"))
    assert read_items() == "ab"


def test_refresh_keeps_a_pending_file_that_a_checkout_replaced():
    deliver(a=b"error")
    Path("data/source/events/a.csv").write_bytes(make_csv("a"))
    deliver(b=make_csv("b"))
    assert read_items() == "ab"


@pytest.mark.parametrize(("validated_hash", "expected"), [("new", "ab"), ("old", "b")])
def test_refresh_takes_acceptance_from_the_dvc_lock(validated_hash, expected):
    deliver(a=make_csv("a"))
    ingest = {"deps": [{"path": "data", "md5": "1"}], "outs": [{"path": "events", "md5": "new"}]}
    validate = {"deps": [{"path": "events", "md5": validated_hash}]}
    write_json(Path("dvc.lock"), {"stages": {"ingest": ingest, "validate": validate}})
    deliver(b=make_csv("b"))
    assert read_items() == expected


def test_refresh_changes_nothing_if_no_file_would_remain():
    deliver(a=make_csv("a"))
    with pytest.raises(RecmillError, match="holds no data files"):
        deliver()
    assert read_items() == "a"


def test_refresh_drops_a_file_that_only_init_has_read(tmp_path):
    Path("inbox").mkdir()
    for name in "ab":
        orders().to_csv(f"inbox/{name}.csv", index=False)
    _, project_settings = init("inbox")
    Path("inbox/b.csv").unlink()
    with chdir("shop"):
        refresh(project_settings.source)
        assert list(read_stored_files()) == ["data/source/events/a.csv"]


@pytest.mark.parametrize(("ending", "expected_count"), [("", 2), ("1,", 1)])
def test_refresh_keeps_a_complete_export_that_is_replaced_before_the_first_run(
    ending, expected_count
):
    Path("inbox").mkdir()
    events = orders()
    Path("inbox/log.csv").write_text(events[:-100].to_csv(index=False) + ending)
    _, project_settings = init("inbox")
    events[-100:].to_csv("inbox/log.csv", index=False)
    with chdir("shop"):
        for _ in range(2):
            refresh(project_settings.source)
            assert len(read_stored_files()) == expected_count


@pytest.mark.slow
def test_run_keeps_exactly_the_files_that_passed_validation(tmp_path):
    def run(fails=False):
        project.run("recmill", "tune", fails=fails)
        return sorted(path.name for path in (project / "data/source/events").iterdir())

    (inbox := tmp_path / "inbox").mkdir()
    events = orders()
    events.to_csv(inbox / "a.csv", index=False)
    project = Project.init(tmp_path / "shop", "--data", inbox, "--models", "popularity")
    assert run() == ["a.csv"]

    (inbox / "a.csv").unlink()
    events.assign(**{events.columns[2]: None}).to_csv(inbox / "bad.csv", index=False)
    assert run(fails=True) == ["a.csv", "bad.csv"]

    # A copy changes no event, and is accepted all the same.
    (inbox / "bad.csv").unlink()
    events.to_csv(inbox / "copy.csv", index=False)
    assert run() == ["a.csv", "copy.csv"]
    (inbox / "copy.csv").unlink()
    assert run() == ["a.csv", "copy.csv"]
