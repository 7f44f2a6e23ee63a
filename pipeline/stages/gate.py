"""Decide which recipe ships, refit it on all events and make it the champion."""

from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.errors import MachineError, RecmillError
from pipeline.files import digest, read_json, write_json, write_text
from pipeline.imports import fingerprint, recipe_fingerprints
from pipeline.models.recipe import Recipe
from pipeline.project import DECISION, SELECTION, STATE, registry_id
from pipeline.recommender import Recommender
from pipeline.release import alias, champion, history, registry, store
from pipeline.release.alias import ConflictError
from pipeline.release.gate import Contender, Decision, GateSettings, decide
from pipeline.release.history import GATE, Move
from pipeline.release.registry import Release
from pipeline.saved import MANIFEST
from pipeline.serving_files import CHAMPION
from pipeline.stages import contenders, paths
from pipeline.stages.blend_fits import refitted_blend
from pipeline.stages.exchange import param, say
from pipeline.stages.fits import fitter_for, fitter_here, training
from pipeline.stages.track import track_variants

_BASELINES = {"rank": "popularity", "rate": "item-mean"}
_MAX_ATTEMPTS = 3
# A hash of the inputs of the last completed decision, and the length of the history after it.
_LAST_DECISION = STATE / "last-decision.json"


def run() -> None:
    """If the champion moves during a decision, the gate decides again against the new one."""
    for _ in range(_MAX_ATTEMPTS - 1):
        with suppress(ConflictError):
            return _run_gate()
    return _run_gate()


def _run_gate() -> None:
    """The registry is held only for moments, so that a rollback never waits for a fit."""
    settings = GateSettings.parse(param("gate"))
    with store.opened(param("name")) as mlflow:
        track_variants(mlflow)
        moves = champion.synchronize(mlflow).moves
        before, reigning = registry.champion(mlflow) or (None, None)
        if reigning and _is_superseded(moves):
            champion.synchronize(mlflow, reinstall=True)
            reason = "Another project released this version, and no input has changed since."
            _report_outcome("kept", reigning.variant, [reason], before, before)
            return

    _LAST_DECISION.unlink(missing_ok=True)
    decision = _decided(reigning, settings)
    outcome, reasons = str(decision.outcome), decision.reasons
    if outcome == "blocked":
        _report_outcome(outcome, decision.winner.name, reasons, before, before)
        untouched = (
            f"The champion stays at version {before}." if before else "Nothing was released."
        )
        raise RecmillError(" ".join(["the gate blocked the release.", *reasons, untouched]))

    version = _registered(decision.winner, settings.metric)
    with store.opened(param("name")) as mlflow:
        state = alias.reconcile_state(mlflow)
        if hold := history.hold(state.moves):
            if state.champion is None:
                raise RecmillError(
                    f"version {hold.version} is on hold, but was deleted from the registry; "
                    "promote one of `recmill versions`"
                )
            outcome, reasons = "held", [*reasons, _about_the_hold(hold, version)]
            version = state.champion
        elif state.champion not in (before, version):
            raise ConflictError(f"the champion changed to version {state.champion} during the gate")
        if state.champion == version and state.moves:
            champion.synchronize(mlflow, reinstall=True)
        else:
            move = Move(action="promote", version=version, who=GATE, why=reasons[0])
            champion.crown(mlflow, move, state.moves)
        move_count = len(history.moves(mlflow))
    write_json(_LAST_DECISION, {"inputs": _hash_inputs(), "move_count": move_count})
    _report_outcome(outcome, decision.winner.name, reasons, before, version)


def _report_outcome(
    outcome: str, winner: str, reasons: list[str], before: str | None, version: str | None
) -> None:
    report = {"outcome": outcome, "winner": winner, "reasons": reasons}
    write_json(DECISION, {**report, "champion_before": before, "champion": version})
    if outcome != "blocked":
        say(f"{outcome} {winner}; the champion is version {version}{_about_histories()}")


def _is_superseded(moves: list[Move]) -> bool:
    """Whether another project's gate moved last. Unchanged inputs must not undo its release."""
    if not (_LAST_DECISION.exists() and moves):
        return False
    last_decision = read_json(_LAST_DECISION)
    return (
        last_decision["inputs"] == _hash_inputs()
        and len(moves) > last_decision["move_count"]
        and moves[-1].action == "promote"
        and not moves[-1].holds
    )


def _hash_inputs() -> str:
    challenger = paths.VariantPaths(read_json(SELECTION)["challenger"])
    settings = [param(key) for key in ("name", "gate", "training", "evaluation")]
    return digest(registry_id(), settings, paths.PROTOCOL, challenger.result)


def _decided(reigning: Release | None, settings: GateSettings) -> Decision:
    challenger, simplest = read_json(SELECTION)["challenger"], _BASELINES[param("task")]
    entrants = (
        contenders.of_variant(challenger),
        _incumbent(reigning),
        contenders.of_recipe(simplest, Recipe.of(simplest, {})),
    )
    contenders.remember(*(each for each in entrants if isinstance(each, Contender)))
    earlier = reigning.score if reigning and reigning.yardstick == _yardstick() else None
    return decide(*entrants, earlier, settings)


def _about_the_hold(hold: Move, candidate: str) -> str:
    waiting = f"Version {candidate} is registered, and waits. " * (candidate != hold.version)
    return (
        f"{waiting}The champion is on hold since the {hold.action} by {hold.who}; "
        "`recmill promote --resume` lifts that."
    )


def _about_histories() -> str:
    tail = read_json(CHAMPION / MANIFEST)["about"].get("history_tail")
    return "" if tail is None else f", and holds each user's last {tail:,} items only"


def _incumbent(reigning: Release | None) -> Contender | str:
    if reigning is None:
        return "there is no champion yet"
    try:
        recipe = Recipe.of(reigning.recipe.model, reigning.recipe.settings)
        if param("task") == "rate" and not recipe.build().rates():
            return "the champion predicts no ratings"
        return contenders.of_recipe(reigning.variant, recipe)
    except MachineError:  # It says nothing of the recipe.
        raise
    except RecmillError as error:
        return f"the champion's recipe no longer builds ({error})"


def _yardstick() -> str:
    """Scores of different runs compare only where this is the same."""
    protocol = read_json(paths.VariantPaths(read_json(SELECTION)["challenger"]).result)["protocol"]
    return digest(param("gate", "metric"), protocol)


def _registered(winner: Contender, metric: str) -> str:
    """The version for these inputs, which is made only if there is none."""
    data_hash = read_json(paths.PROTOCOL)["data_hash"]
    code = fingerprint("pipeline.fitting", registry.PYFUNC), *recipe_fingerprints(winner.recipe)
    options = training().model_dump(exclude={"patience"})
    key = digest(
        data_hash,
        winner.recipe.model_dump(),
        winner.settled.model_dump(mode="json"),
        options,
        code,
        paths.EMBEDDED,
        read_json(paths.CODE)["engine"]["models"],
    )
    release = Release(
        key=key,
        variant=winner.name,
        recipe=winner.recipe,
        data_hash=data_hash,
        raw_data=YAML(typ="safe").load(Path("data.dvc"))["outs"][0].get("md5"),
        metric=metric,
        score=winner.scores[metric],
        yardstick=_yardstick(),
    )
    with store.opened(param("name")) as mlflow:
        if version := registry.find(mlflow, key):
            registry.rescore(mlflow, version, release)
            return version
    recommender = _refitted(winner, key)
    with store.opened(param("name")) as mlflow:
        return registry.register(mlflow, recommender, release)


def _refitted(winner: Contender, key: str) -> Recommender:
    """DVC keeps the last one, so that a clone with a registry of its own need not train."""
    if paths.REFIT_KEY.exists() and paths.REFIT_KEY.read_text() == key:
        return Recommender.load(paths.REFIT)
    say(f"refitting {winner.name} on all events")
    if winner.recipe.parts:
        fitter = fitter_here(winner.recipe.model, paths.EVENTS)
        recommender = refitted_blend(fitter, winner.recipe, winner.settled)
    else:
        fitting = fitter_for(winner.recipe.model, paths.EVENTS)
        recommender = fitting.fit(winner.recipe, *winner.settled.epochs)
    paths.REFIT_KEY.unlink(missing_ok=True)
    recommender.save(paths.REFIT)
    write_text(paths.REFIT_KEY, key)
    return recommender
