"""Who moved the champion, when and why. It is kept in the registry, as tags of the model."""

import getpass
import secrets
import time
from typing import Literal

from pydantic import Field

from pipeline.release.local_state import MOVE_PREFIX, PENDING_PREFIX
from pipeline.release.store import Store
from pipeline.strict import Strict

GATE = "gate"

# MLflow refuses a tag of over 5,000 characters.
_LONGEST_REASON = 600

Action = Literal["promote", "rollback", "resume"]


class Move(Strict):
    action: Action
    version: str
    who: str = Field(default_factory=getpass.getuser)
    when: float = Field(default_factory=time.time)
    why: str = ""
    # A person's choice stands until they resume.
    holds: bool = False


def moves(store: Store) -> list[Move]:
    """Oldest first."""
    return parse_moves(model.tags if (model := store.registered_model()) else {})


def parse_moves(tags: dict[str, str]) -> list[Move]:
    return list(_parse_tags(tags, MOVE_PREFIX).values())


def parse_pending_moves(tags: dict[str, str]) -> dict[str, Move]:
    return _parse_tags(tags, PENDING_PREFIX)


def make_move_id(index: int) -> str:
    """With the random suffix, a writer that lacks the lock cannot overwrite a record."""
    return f"{index:08}.{secrets.token_hex(4)}"


def write_move(store: Store, move_id: str, move: Move) -> None:
    _write_tag(store, MOVE_PREFIX + move_id, move)


def write_pending_move(store: Store, move: Move, index: int) -> str:
    """Return the move's id."""
    move_id = make_move_id(index)
    _write_tag(store, PENDING_PREFIX + move_id, move)
    return move_id


def delete_pending_move(store: Store, move_id: str) -> None:
    store.client.delete_registered_model_tag(store.name, PENDING_PREFIX + move_id)


def _parse_tags(tags: dict[str, str], prefix: str) -> dict[str, Move]:
    keys = sorted(key for key in tags if key.startswith(prefix))
    return {key.removeprefix(prefix): Move.model_validate_json(tags[key]) for key in keys}


def _write_tag(store: Store, key: str, move: Move) -> None:
    brief = move.model_copy(update={"why": move.why[:_LONGEST_REASON]})
    store.client.set_registered_model_tag(store.name, key, brief.model_dump_json())


def hold(history: list[Move]) -> Move | None:
    return history[-1] if history and history[-1].holds else None


def lineage(history: list[Move]) -> list[str]:
    """The champion last, and before it those that one rollback after another would reach."""
    versions: list[str] = []
    for move in history:
        if move.action == "rollback" and move.version in versions:
            del versions[versions.index(move.version) + 1 :]
        elif move.action != "resume":
            earlier = versions[:-1] if move.action == "rollback" else versions
            versions = [*(each for each in earlier if each != move.version), move.version]
    return versions
