import shutil
import time

import pytest

import pipeline
from pipeline.errors import MachineError, RecmillError
from pipeline.project import MLFLOW_DATABASE, REGISTERED
from pipeline.release import alias, champion, history, registry_lock, store, sync
from pipeline.release.history import GATE, Move
from tests.release.registry import read_installed_version, read_moves

ROLLBACK = Move(action="rollback", version="2", why="odd lists", holds=True)


def summarize_moves(moves):
    return [(move.action, move.version, move.holds) for move in moves[3:]]


def test_champion_follows_an_externally_moved_alias(project, registry_store):
    registry_store.client.set_registered_model_alias("shop", "champion", "1")
    assert pipeline.champion().label["version"] == "1"
    assert summarize_moves(read_moves()) == [("rollback", "1", True)]


def test_champion_warns_and_loads_when_the_database_is_damaged(project, capsys):
    MLFLOW_DATABASE.write_bytes(b"")
    assert pipeline.champion().label["version"] == "3"
    assert "mlflow.db is damaged" in capsys.readouterr().err


def test_synchronize_project_ignores_an_unrelated_registry(project, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/other.db")
    sync.synchronize_project()
    assert REGISTERED.exists()
    assert not (tmp_path / "other.db").exists()


def test_synchronize_restores_a_deleted_alias(project, registry_store):
    registry_store.client.delete_registered_model_alias("shop", "champion")
    sync.synchronize_project()
    assert alias.read_state(registry_store).champion == "3"


@pytest.mark.parametrize(("is_committed", "expected"), [(True, [ROLLBACK]), (False, [])])
def test_synchronize_resolves_a_pending_move_by_the_alias(
    project, registry_store, is_committed, expected
):
    history.write_pending_move(registry_store, ROLLBACK, 3)
    if is_committed:
        registry_store.client.set_registered_model_alias("shop", "champion", "2")
    sync.synchronize_project()
    state = alias.read_state(registry_store)
    assert (state.moves[3:], state.pending_moves) == (expected, {})
    assert read_installed_version(project) == state.champion


def test_synchronize_does_not_hold_an_interrupted_gate_move(project, registry_store):
    history.write_pending_move(registry_store, Move(action="promote", version="1", who=GATE), 3)
    registry_store.client.set_registered_model_alias("shop", "champion", "1")
    assert summarize_moves(champion.synchronize(registry_store).moves) == [("promote", "1", False)]


def test_commit_move_refuses_a_decision_on_a_stale_history(registry_store):
    stale_moves = history.moves(registry_store)
    alias.commit_move(registry_store, Move(action="promote", version="1", holds=True))
    with pytest.raises(alias.ConflictError):
        alias.commit_move(registry_store, ROLLBACK, stale_moves)
    assert alias.read_state(registry_store).champion == "1"


def test_moves_keeps_the_order_of_tags_without_a_suffix(registry_store):
    registry_store.client.set_registered_model_tag(
        "shop", "move.00000003", Move(action="promote", version="3", holds=True).model_dump_json()
    )
    alias.commit_move(registry_store, ROLLBACK)
    assert [move.version for move in history.moves(registry_store)] == ["1", "2", "3", "3", "2"]


def test_lock_registry_waits_for_the_lease_of_another_project(registry_store, monkeypatch):
    monkeypatch.setattr(registry_lock, "LEASE_SECONDS", 2)
    registry_store.client.set_registered_model_tag("shop", "lock.other.1", "host")
    start = time.monotonic()
    with registry_lock.lock_registry(registry_store):
        assert time.monotonic() - start > 2
    assert not [key for key in registry_store.registered_model().tags if key.startswith("lock.")]


def test_check_lease_raises_once_the_lock_is_taken_over(registry_store):
    with (
        registry_lock.lock_registry(registry_store) as check_lease,
        registry_lock.lock_registry(registry_store),
        pytest.raises(MachineError, match="expired"),
    ):
        check_lease()


@pytest.mark.parametrize("lost_path", [".recmill/mlflow/mlflow.db", ".recmill"])
def test_synchronize_project_stops_when_a_hold_is_lost(project, registry_store, lost_path):
    champion.crown(registry_store, ROLLBACK)
    (project / lost_path).rename(project / "lost")
    with pytest.raises(RecmillError, match=r"version 2 is on hold.*promote --resume"):
        sync.synchronize_project()


def test_synchronize_project_stops_on_a_backup_from_before_the_hold(project, registry_store):
    backup = MLFLOW_DATABASE.read_bytes()
    champion.crown(registry_store, ROLLBACK)
    MLFLOW_DATABASE.write_bytes(backup)
    with pytest.raises(RecmillError, match="version 2 is on hold"):
        sync.synchronize_project()
    assert read_installed_version(project) == "2"


def test_synchronize_project_accepts_a_restored_database(project, registry_store):
    champion.crown(registry_store, ROLLBACK)
    shutil.move(MLFLOW_DATABASE, "backup.db")
    with pytest.raises(RecmillError):
        sync.synchronize_project()
    shutil.move("backup.db", MLFLOW_DATABASE)
    sync.synchronize_project()
    assert history.hold(read_moves()) == ROLLBACK


@pytest.mark.parametrize("size", [0, 50, 4096, 300_000])
def test_opened_names_the_remedy_for_a_truncated_database(project, size):
    MLFLOW_DATABASE.write_bytes(MLFLOW_DATABASE.read_bytes()[:size])
    with pytest.raises(RecmillError, match=r"mlflow\.db is damaged.*backup"), store.opened("shop"):
        pass


def test_opened_names_resume_for_a_damaged_database_on_hold(project, registry_store):
    champion.crown(registry_store, ROLLBACK)
    MLFLOW_DATABASE.write_bytes(b"")
    with pytest.raises(RecmillError, match=r"delete it.*promote --resume"), store.opened("shop"):
        pass


def test_opened_writes_only_inside_the_project(project, template_project):
    assert len(read_moves()) == 3
    for directory in (project.folder, template_project.folder):
        assert list(directory.parent.iterdir()) == [directory]
