"""Making a version the champion, and keeping the project's copy of it equal to the registry's."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError

from pipeline.errors import MachineError, RecmillError
from pipeline.files import replacing, write_json
from pipeline.project import REGISTERED, registry_id
from pipeline.recommender import Recommender
from pipeline.release import alias, history, local_state, registry, rules
from pipeline.release.alias import ReleaseState
from pipeline.release.history import Move
from pipeline.release.local_state import HOLD
from pipeline.release.store import Store
from pipeline.saved import write_folder
from pipeline.serving_files import CHAMPION
from pipeline.soundness import smoke_test


def crown(store: Store, move: Move, expected_moves: list[Move] | None = None) -> None:
    """Nothing moves unless the version loads, answers and has been written to disk."""
    with _stage_version(store, move.version) as model_directory:
        # An unreadable rule file must not prevent a rollback. Packaging reports it.
        with suppress(RecmillError):
            rules.publish_snapshot(store, move.version, rules.take_snapshot(model_directory))
        alias.commit_move(store, move, expected_moves)
    _write_local_state(store, move.version, alias.read_state(store).moves)


def synchronize(store: Store, reinstall: bool = False) -> ReleaseState:
    """Complete an interrupted or external move, and install the alias's version."""
    state = alias.reconcile_state(store)
    if _is_hold_lost(store, state):
        raise local_state.make_lost_hold_error()
    if state.champion is None:
        # Without its receipt, the gate fills the registry in the next run.
        REGISTERED.unlink(missing_ok=True)
        return state
    if reinstall or not is_installed(store, state.champion):
        install(store, state.champion)
    _write_local_state(store, state.champion, state.moves)
    return state


def is_installed(store: Store, version: str) -> bool:
    receipt = local_state.read_receipt()
    return (
        local_state.read_installed_version() == version
        and receipt.items() >= _identify_version(store, version).items()
    )


def install(store: Store, version: str) -> None:
    with _stage_version(store, version):
        pass


def write_receipt(store: Store, version: str, moves: list[Move]) -> None:
    """It is an output of the gate, so a new `move_count` makes the gate decide again."""
    receipt = _identify_version(store, version) | {"move_count": len(moves)}
    if receipt != local_state.read_receipt():
        write_json(REGISTERED, receipt)


def previous(moves: list[Move], live: str | None) -> str:
    """The champion before `live`, which the gate may have replaced while the caller waited."""
    versions = history.lineage(moves)
    versions = versions[: versions.index(live) + 1] if live in versions else versions
    if len(versions) < 2:
        raise RecmillError("no champion came before this one; see `recmill versions`")
    return versions[-2]


def resume(store: Store, why: str) -> str:
    """Lift the hold. Gives the version that serves."""
    state = alias.reconcile_state(store)
    if _is_hold_lost(store, state):
        REGISTERED.unlink(missing_ok=True)
        version = local_state.read_hold()["move"]["version"]
        HOLD.unlink()
        return version
    if not (held := history.hold(state.moves)):
        synchronize(store)
        raise RecmillError("the champion is not on hold")
    move = Move(action="resume", version=held.version, why=why)
    alias.commit_move(store, move, state.moves)
    synchronize(store)
    return held.version


@contextmanager
def _stage_version(store: Store, version: str) -> Iterator[Path]:
    """Write the version beside the champion's directory, which it replaces after the block."""
    model = _labelled(store, version)
    smoke_test(model)
    created_at = store.client.get_model_version(store.name, version).creation_timestamp / 1000
    with replacing(CHAMPION) as model_directory:
        try:
            write_folder(model.contents, model_directory, dated=created_at)
        except SafetensorError as error:
            raise MachineError(f"cannot write version {version} to {CHAMPION}: {error}") from None
        yield model_directory


def _identify_version(store: Store, version: str) -> dict[str, str | None]:
    """A registry that was created again reuses version numbers, so `key` is included."""
    key = store.client.get_model_version(store.name, version).tags.get("key")
    return {"name": store.name, "version": version, "store": registry_id(), "key": key}


def _write_local_state(store: Store, version: str, moves: list[Move]) -> None:
    if not (move := history.hold(moves)):
        HOLD.unlink(missing_ok=True)
    elif (hold := {"name": store.name, "move": move.model_dump()}) != local_state.read_hold():
        write_json(HOLD, hold)
    write_receipt(store, version, moves)


def _is_hold_lost(store: Store, state: ReleaseState) -> bool:
    hold = local_state.read_hold()
    return hold.get("name") == store.name and Move.parse(hold["move"]) not in state.moves


def _labelled(store: Store, version: str) -> Recommender:
    releases = registry.releases(store)
    if version not in releases:
        raise RecmillError(f"there is no version {version} by recmill; see `recmill versions`")
    release, contents = releases[version], registry.load(store, version).contents
    label = {
        "name": store.name,
        "version": version,
        "variant": release.variant,
        "data_hash": release.data_hash,
    }
    return Recommender(replace(contents, about=contents.about | label))
