"""Moving the `champion` alias, and keeping the history of moves consistent with it.

The alias alone says which version is the champion, so setting it commits a move. A pending tag is
written before that, and lets the next command finish an interrupted move or discard it.
"""

from dataclasses import dataclass

from pipeline.errors import RecmillError
from pipeline.release import history, registry
from pipeline.release.history import Move
from pipeline.release.registry_lock import lock_registry
from pipeline.release.store import Store

EXTERNAL_USER = "mlflow"


class ConflictError(RecmillError):
    """The champion was moved after the caller had read the history."""


@dataclass(frozen=True)
class ReleaseState:
    champion: str | None
    moves: list[Move]
    pending_moves: dict[str, Move]

    @property
    def is_consistent(self) -> bool:
        return not self.pending_moves and all(
            move.version == self.champion for move in self.moves[-1:]
        )


def read_state(store: Store) -> ReleaseState:
    if not (model := store.registered_model()):
        return ReleaseState(None, [], {})
    version = model.aliases.get(registry.CHAMPION)
    return ReleaseState(
        champion=None if version is None else str(version),
        moves=history.parse_moves(model.tags),
        pending_moves=history.parse_pending_moves(model.tags),
    )


def reconcile_state(store: Store) -> ReleaseState:
    """Return the state, once its history accounts for the alias."""
    if (state := read_state(store)).is_consistent:
        return state
    with lock_registry(store):
        return _repair_state(store)


def commit_move(store: Store, move: Move, expected_moves: list[Move] | None = None) -> None:
    """`expected_moves` is the history that `move` was decided on, if it depends on one."""
    with lock_registry(store) as check_lease:
        moves = _repair_state(store).moves
        if expected_moves is not None and moves != expected_moves:
            raise ConflictError(
                f"the {move.action} is refused, as another project moved the champion meanwhile; "
                "see `recmill versions`"
            )
        move_id = history.write_pending_move(store, move, len(moves))
        check_lease()
        store.client.set_registered_model_alias(store.name, registry.CHAMPION, move.version)
        history.write_move(store, move_id, move)
        history.delete_pending_move(store, move_id)


def _repair_state(store: Store) -> ReleaseState:
    state = read_state(store)
    for move_id, move in state.pending_moves.items():
        if move.version == state.champion:
            history.write_move(store, move_id, move)
        history.delete_pending_move(store, move_id)

    if (state := read_state(store)).is_consistent:
        return state
    if state.champion is not None:
        is_rollback = state.champion in history.lineage(state.moves)
        external_move = Move(
            action="rollback" if is_rollback else "promote",
            version=state.champion,
            who=EXTERNAL_USER,
            why="The alias was moved outside recmill.",
            holds=True,
        )
        history.write_move(store, history.make_move_id(len(state.moves)), external_move)
    elif (last_version := state.moves[-1].version) in registry.releases(store):
        # The alias was deleted, and that version still serves.
        store.client.set_registered_model_alias(store.name, registry.CHAMPION, last_version)
    return read_state(store)
