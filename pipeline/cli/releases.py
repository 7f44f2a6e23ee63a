"""Commands that show and move the champion."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline import project
from pipeline.errors import MachineError, RecmillError
from pipeline.files import read_json, write_json
from pipeline.locks import exclusive
from pipeline.release import local_state, sync

if TYPE_CHECKING:
    from pipeline.release.history import Action, Move
    from pipeline.release.store import Store

Reason = Annotated[
    str, typer.Option("--reason", "-m", help="Why, for the record.", show_default=False)
]

_SHOWN = 20
# This project's manual move, from before it is committed until its Bento is built.
_UNFINISHED_MOVE = project.STATE / "unfinished-move.json"


def versions(
    as_json: Annotated[bool, typer.Option("--json", help="Print all of them, as JSON.")] = False,
) -> None:
    """Show the latest versions, and who moved the champion, when and why."""
    project.enter()
    _complete_last_move()
    with _store() as store:
        from pipeline.cli.tables import show_rows
        from pipeline.release import alias, history, registry

        releases, moves = registry.releases(store), history.moves(store)
        champion = alias.read_state(store).champion
    held = history.hold(moves)
    if as_json:
        shown = {"variant", "metric", "score", "data_hash"}
        found = [{"version": v, **each.model_dump(include=shown)} for v, each in releases.items()]
        record = {"champion": champion, "held": bool(held), "versions": found}
        typer.echo(json.dumps(record | {"moves": [move.model_dump() for move in moves]}, indent=2))
        return
    standing = dict.fromkeys(releases, "candidate") | {move.version: "" for move in moves}
    standing[champion or ""] = "champion, on hold" if held else "champion"
    latest = {*list(releases)[-_SHOWN:], champion}
    show_rows(
        ["version", "", "variant", "test score", "data"],
        [
            [v, standing[v], each.variant, f"{each.metric} {each.score:.4f}", each.data_hash]
            for v, each in releases.items()
            if v in latest
        ],
    )
    show_rows(
        ["when (UTC)", "who", "what", "why"],
        [
            [
                f"{datetime.fromtimestamp(m.when, UTC):%F %R}",
                m.who,
                f"{m.action} {m.version}",
                m.why,
            ]
            for m in moves[-_SHOWN:]
        ],
    )


def promote(
    version: Annotated[int | None, typer.Argument(help="The version to serve.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Let the gate decide again.")] = False,
    reason: Reason = "",
) -> None:
    """Make a version the champion and hold it there, or lift the hold."""
    if version is None and not resume:
        raise RecmillError("give a version from `recmill versions`, or --resume")
    project.enter()
    if version is not None:
        _move("promote", version, reason)
    if resume:
        with _store() as store:
            from pipeline.release import champion

            standing = champion.resume(store, reason)
        typer.echo(f"The hold is lifted. Version {standing} serves until the next run's gate.")


def rollback(
    version: Annotated[
        int | None, typer.Argument(help="Else the champion before this one.")
    ] = None,
    reason: Reason = "",
) -> None:
    """Go back to an earlier champion, and hold it there."""
    project.enter()
    _move("rollback", version, reason)


def _move(action: Action, version: int | None, reason: str) -> None:
    version_at_start = local_state.read_receipt().get("version")
    with exclusive("move"):
        try:
            with _store() as store:
                from pipeline.release import bento

                target = _commit_move(store, action, version, reason, version_at_start)
            typer.echo(
                f"Version {target} is the champion, and is held until `recmill promote --resume`."
            )
            typer.echo(f"Bento: {bento.package()}")
        except (MachineError, OSError) as error:
            message = f"the {action} did not finish; repeat the command. Cause: {error}"
            raise MachineError(message) from None
        _UNFINISHED_MOVE.unlink()


def _commit_move(
    store: Store, action: Action, version: int | None, reason: str, version_at_start: str | None
) -> str:
    """Return the new champion's version."""
    from pipeline.release import alias, champion
    from pipeline.release.history import Move

    expected_moves = None
    if version is not None:
        target = str(version)
    else:
        expected_moves = alias.reconcile_state(store).moves
        if _is_unfinished_rollback(expected_moves):
            return champion.synchronize(store).moves[-1].version
        moved_meanwhile = local_state.read_receipt().get("version") != version_at_start
        target = champion.previous(expected_moves, version_at_start if moved_meanwhile else None)
    move = Move(action=action, version=target, why=reason, holds=True)
    write_json(_UNFINISHED_MOVE, {"when": move.when})
    champion.crown(store, move, expected_moves)
    return target


def _is_unfinished_rollback(moves: list[Move]) -> bool:
    """Repeating an interrupted rollback must not go back one more version."""
    return (
        bool(moves)
        and moves[-1].action == "rollback"
        and _UNFINISHED_MOVE.exists()
        and read_json(_UNFINISHED_MOVE)["when"] == moves[-1].when
    )


def _complete_last_move() -> None:
    """After an interrupted or external move, install the champion and build its Bento."""
    try:
        sync.synchronize_project()
        if (receipt := local_state.read_receipt()).get("store") != project.registry_id():
            return
        tag = read_json(project.BENTO)["tag"] if project.BENTO.exists() else ""
        if not tag.startswith(f"{receipt['name']}:v{receipt['version']}-"):
            from pipeline.release import bento

            bento.package()
    except (RecmillError, OSError) as error:
        typer.echo(f"Warning: the project's champion or Bento may be stale: {error}", err=True)


@contextmanager
def _store() -> Iterator[Store]:
    # `promote --resume` must be able to lift a hold whose registry is lost.
    if not local_state.read_hold():
        project.require_runs()
    from pipeline.release import store

    with store.opened(project.section("name")) as opened:
        yield opened
