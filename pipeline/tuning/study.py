"""An Optuna study over one variant, which workers may share, and which outlives any of them."""

import json
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, PartialFixedSampler, TPESampler
from optuna.trial import Trial, TrialState

from pipeline.errors import MachineError, RecmillError
from pipeline.evaluation.names import Metric
from pipeline.fitting import Point, Validated, best_point
from pipeline.holdout import Validator
from pipeline.models.registry import model_class
from pipeline.tuning.storage import Home, home_of
from pipeline.tuning.variant import Variant

_DIRECTIONS = {1: optuna.study.StudyDirection.MAXIMIZE, -1: optuna.study.StudyDirection.MINIMIZE}
_RANDOM_TRIALS = 5
_EPOCHS_BEFORE_PRUNING = 3
# Marks a trial that ran to an outcome. One without it was cut off, and is run again.
_RECORD = "record"
# A trial's place in the budget, which a second try shares with the first.
_NUMBER = "number"
_WAIT_SECONDS = 1


def run_study(
    variant: Variant,
    holdout: Validator,
    metric: Metric,
    journal: Path,
    say: Callable[..., None],
    on_best: Callable[[Validated], None] = lambda _: None,
) -> list[dict[str, Any]]:
    """A record of each trial: its `settings`, `state`, `curve`, and `score` or `error`.

    `on_best` is given each fit of this worker's that is the best so far. It returns when every
    trial has ended, whoever ran it.
    """
    starts, seed = variant.first_trials(), holdout.training.seed
    budget = len(starts) if variant.lists_its_choices else variant.trials

    def run(number: int) -> None:
        start = _as_stored(variant, starts[number]) if number < len(starts) else {}
        study.sampler = _sampler(seed, number, start | _give_up(study, number))
        (trial := study.ask()).set_user_attr(_NUMBER, number)
        tell = partial(say, f"trial {number + 1}:")
        record, fit = _run_trial(trial, variant, holdout, metric, tell)
        trial.set_user_attr(_RECORD, record)
        state = TrialState[record["state"]]
        study.tell(trial, record["score"] if state is TrialState.COMPLETE else None, state)
        if fit and best_trial(list(_records(study).values()), metric) == record:
            on_best(fit)

    with home_of(journal) as home:
        study = _open(home, metric)
        if n_ended := len(_records(study)):
            say(f"resuming after {n_ended} trials")
        while waiting := sorted(set(range(budget)) - _records(study).keys()):
            for number in waiting:
                with home.claim(number) as is_ours:
                    if is_ours and number not in _records(study):
                        run(number)
                        break
            else:
                time.sleep(_WAIT_SECONDS)
        return list(_records(study).values())[:budget]


def best_trial(records: list[dict[str, Any]], metric: Metric) -> dict[str, Any]:
    complete = [record for record in records if record["state"] == TrialState.COMPLETE.name]
    if not complete:
        raise RecmillError(f"all {len(records)} trials failed; the last: {records[-1]['error']}")
    return max(complete, key=lambda record: metric.sign * record["score"])


def importances_of(
    variant: Variant, records: list[dict[str, Any]], metric: Metric
) -> dict[str, float]:
    """Each setting's share in setting the best trials apart (PED-ANOVA), if there are enough."""
    study = optuna.create_study(direction=_DIRECTIONS[metric.sign])
    scored = [record for record in records if "score" in record]
    if len(scored) < _RANDOM_TRIALS:
        return {}
    with warnings.catch_warnings(action="ignore"):
        for record in scored:
            study.enqueue_trial(_as_stored(variant, record["settings"]))
            _suggest(trial := study.ask(), variant)
            study.tell(trial, record["score"])
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: round(float(share), 4) for name, share in found.items()}


def _open(home: Home, metric: Metric) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(
        study_name=home.name,
        storage=home.storage,
        direction=_DIRECTIONS[metric.sign],
        pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=_EPOCHS_BEFORE_PRUNING),
        load_if_exists=True,
    )


def _records(study: optuna.Study) -> dict[int, dict[str, Any]]:
    """Of the trials that have ended, by number."""
    ended = {
        trial.user_attrs[_NUMBER]: trial.user_attrs[_RECORD]
        for trial in study.get_trials(deepcopy=False)
        if trial.user_attrs.get(_RECORD, {}).get("state") == trial.state.name
    }
    return dict(sorted(ended.items()))


def _give_up(study: optuna.Study, number: int) -> dict[str, Any]:
    """Fail what a dead worker left of this trial. Gives the settings that it had, to try again."""
    settings = {}
    for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
        if trial.user_attrs.get(_NUMBER) == number:
            study.tell(trial.number, state=TrialState.FAIL)
            settings = trial.params
    return settings


def _run_trial(
    trial: Trial, variant: Variant, holdout: Validator, metric: Metric, say: Callable[..., None]
) -> tuple[dict[str, Any], Validated | None]:
    settings, fit = _suggest(trial, variant), None
    curve: list[Point] = []

    def on_epoch(point: Point) -> None:
        curve.append(point)
        say(f"epoch {point.epoch}, {metric} {point.validation:.4f}")
        trial.report(point.validation, point.epoch)
        if trial.should_prune():
            raise optuna.TrialPruned

    record: dict[str, Any] = {"settings": settings, "state": TrialState.COMPLETE.name}
    try:
        fit = holdout.curve(variant.recipe(settings), metric, on_epoch)
    except optuna.TrialPruned:
        record["state"] = TrialState.PRUNED.name
    except MachineError:
        raise
    except RecmillError as error:
        say(str(error))
        return record | {"state": TrialState.FAIL.name, "error": str(error), "curve": []}, None
    score = best_point(curve, metric).validation
    return record | {"score": score, "curve": list(map(asdict, curve))}, fit


def _sampler(seed: int, number: int, fixed: dict[str, Any]) -> BaseSampler:
    """Seeded trial by trial, so that a resumed study draws what an unbroken one would have."""
    sampler = TPESampler(seed=(seed * 100_003 + number) % 2**32, n_startup_trials=_RANDOM_TRIALS)
    if not fixed:
        return sampler
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        return PartialFixedSampler(fixed, sampler)


def _as_stored(variant: Variant, settings: dict[str, Any]) -> dict[str, Any]:
    """A choice is JSON, because Optuna stores only scalars and a choice may be a list."""
    return {n: json.dumps(v) if variant.space[n].choices else v for n, v in settings.items()}


def _suggest(trial: Trial, variant: Variant) -> dict[str, Any]:
    fields = model_class(variant.model).model_fields
    settings: dict[str, Any] = {}
    for name, dimension in variant.space.items():
        low, high, log = dimension.low, dimension.high, dimension.log
        if low is None or high is None:
            choices = list(map(json.dumps, dimension.choices or []))
            settings[name] = json.loads(trial.suggest_categorical(name, choices))
        elif fields[name].annotation is int:
            settings[name] = trial.suggest_int(name, int(low), int(high), log=log)
        else:
            settings[name] = trial.suggest_float(name, low, high, log=log)
    return settings
