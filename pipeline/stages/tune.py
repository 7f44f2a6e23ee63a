"""Choose a variant's settings and epochs on validation, and keep the fit that did best there."""

from dataclasses import replace
from typing import Any

from pipeline.data.splits import SplitSettings
from pipeline.evaluation.names import Metric
from pipeline.files import digest, read_json, write_json
from pipeline.fitting import Point, Validated, best_point
from pipeline.hiding import hidden
from pipeline.holdout import Validator
from pipeline.imports import fingerprint, recipe_fingerprints
from pipeline.recommender import Recommender
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say
from pipeline.stages.fits import BEFORE_TEST, validator_for
from pipeline.tuning.cadence import TuneSettings, split_again
from pipeline.tuning.outcome import Settled, Tuning
from pipeline.tuning.variant import Variant


def run(name: str) -> None:
    files, variant = paths.VariantPaths(name), Variant.parse(param("variants", name))
    tuning, first_fit = tuned(name, variant, validator_for(variant.model))
    # Only a blend reads it, and that needs no fallbacks.
    Recommender(replace(first_fit.contents, routes=[first_fit.contents.own_route])).save(
        files.first_fit
    )
    write_json(files.tuning, tuning.model_dump(mode="json"))


def tuned(name: str, variant: Variant, holdout: Validator) -> tuple[Tuning, Recommender]:
    metric, recipe, trials, importances = (
        Metric.parse(param("gate", "metric")),
        variant.recipe(),
        [],
        {},
    )
    fit: Validated | None = None

    def keep(better: Validated) -> None:
        nonlocal fit
        fit = better

    def tell(point: Point) -> None:
        say(f"epoch {point.epoch}, {metric} {point.validation:.4f}")

    if variant.trials:
        with hidden("sklearn", "redis"):  # Optuna would load them for features that are not used.
            from pipeline.tuning.study import best_trial, importances_of, run_study

        studied, inputs = _for_the_study(holdout, metric)
        journal = paths.STUDIES / f"{name}-{_study_key(variant, holdout, metric, inputs)}.jsonl"
        trials = run_study(variant, studied, metric, journal, say, keep)
        recipe = variant.recipe(best_trial(trials, metric)["settings"])
        is_its_fit = fit and fit.recommender.contents.about["settings"] == recipe.settings
        fit = fit if is_its_fit and studied is holdout else None
        importances = importances_of(variant, trials, metric)
    # The best trial may be another worker's or from before an interruption, if there was a study.
    fit = fit or holdout.curve(recipe, metric, tell)
    best = best_point(fit.curve, metric)
    when = f" at epoch {best.epoch}" * (len(fit.curve) > 1)
    say(
        f"validation {metric} {best.validation:.4f}{when}"
        + f", best of {len(trials)}" * bool(trials)
    )
    settled = Settled(epochs=[best.epoch])
    return (
        Tuning(
            recipe=recipe, settled=settled, curve=fit.curve, trials=trials, importances=importances
        ),
        fit.recommender,
    )


def _for_the_study(holdout: Validator, metric: Metric) -> tuple[Validator, list[Any]]:
    """What it is run on, and what says whether it has been run before."""
    if (start := TuneSettings.parse(param("tune")).period_start(holdout)) is None:
        return holdout, _todays_inputs()
    split, ties = SplitSettings.parse(param("split")), param("data", "ties")
    earlier = holdout.as_it_was(start, split_again(split), ties, metric.task == "rate")
    # No data is among these, so the name tells apart the projects that share a database.
    return earlier, [start, split.protocol(), ties, param("engine"), param("name")]


def _todays_inputs() -> list[Any]:
    if not on_spark():
        return [*BEFORE_TEST, paths.negatives_of("validation"), paths.ITEMS, paths.USERS]
    # Each clone's tables may lie at a place of their own, so what made them stands for them.
    code, drawn = read_json(paths.CODE), [param("evaluation", key) for key in ("negatives", "seed")]
    makers = [code["stages"][name] for name in ("split", "negatives")]
    return [paths.PROTOCOL, drawn, makers, code["engine"]["models"]]


def _study_key(variant: Variant, holdout: Validator, metric: Metric, inputs: list[Any]) -> str:
    """The budget is left out, so that raising it continues the study."""
    return digest(
        variant.model_dump(exclude={"trials"}),
        variant.lists_its_choices,
        holdout.training.model_dump(),
        str(metric),
        [*inputs, paths.EMBEDDED],
        [fingerprint(__name__), *recipe_fingerprints(variant.recipe())],
    )
