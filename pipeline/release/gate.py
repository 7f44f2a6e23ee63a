"""The gate's rules: which recipe ships, and whether any may."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field

from pipeline.evaluation.names import OF_ERRORS, PER_USER, Metric
from pipeline.evaluation.statistics import Comparison, paired_bootstrap
from pipeline.models.recipe import Recipe
from pipeline.strict import Strict
from pipeline.tuning.outcome import Settled

_FEW_USERS = 100

MetricName = Annotated[str, AfterValidator(lambda name: str(Metric.parse(name)))]


class GateSettings(Strict):
    metric: Annotated[
        str, AfterValidator(lambda name: str(Metric.parse(name, (*PER_USER, *OF_ERRORS))))
    ]
    match_baseline: bool = True
    floors: dict[MetricName, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    max_drop: float | None = Field(None, ge=0, le=1)


class Contender(Strict):
    """A recipe, with its results on the current split's test events."""

    name: str
    recipe: Recipe
    settled: Settled
    scores: dict[str, float]
    # The gate's metric for each test user, in one order for all contenders.
    per_user: list[float]


@dataclass(frozen=True)
class Decision:
    outcome: Literal["promoted", "kept", "blocked"]
    winner: Contender
    reasons: list[str]


def decide(
    challenger: Contender,
    incumbent: Contender | str,
    baseline: Contender,
    earlier_score: float | None,
    settings: GateSettings,
) -> Decision:
    """`incumbent` is the champion's recipe, or the reason that there is none to beat."""
    winner, reason = _duel(challenger, incumbent, settings.metric)
    score, sign = winner.scores[settings.metric], Metric.parse(settings.metric).sign
    misses = [
        f"{winner.name} has {name} {winner.scores[name]:.4f}, "
        f"{'below the floor' if winner.scores[name] < floor else 'above the limit'} of {floor:g}."
        for name, floor in settings.floors.items()
        if Metric.parse(name).sign * (winner.scores[name] - floor) < 0
    ]
    if settings.match_baseline and _compare(winner, baseline, settings.metric).worse:
        misses.append(
            f"{winner.name} is significantly worse than {baseline.name}: "
            f"{settings.metric} {score:.4f} against {baseline.scores[settings.metric]:.4f}."
        )
    notes = []
    if len(winner.per_user) < _FEW_USERS:
        notes.append(f"The test part has only {len(winner.per_user)} users, so scores are rough.")
    if earlier_score and (drop := sign * (earlier_score - score) / abs(earlier_score)) > 0:
        side = "below" if sign > 0 else "above"
        text = (
            f"{settings.metric} is {drop:.1%} {side} the champion's {earlier_score:.4f} at release"
        )
        if settings.max_drop is not None and drop > settings.max_drop:
            misses.append(f"{text}, past the limit of {settings.max_drop:.1%}.")
        else:
            notes.append(f"{text}.")
    reasons = [reason, *misses, *notes]
    if misses:
        return Decision("blocked", winner, reasons)
    return Decision("kept" if winner is incumbent else "promoted", winner, reasons)


def _duel(challenger: Contender, incumbent: Contender | str, metric: str) -> tuple[Contender, str]:
    if isinstance(incumbent, str):
        return challenger, f"{challenger.name} is best on validation, and {incumbent}."
    if challenger.recipe == incumbent.recipe:
        return incumbent, f"{challenger.name} is best on validation, and is the champion's recipe."
    comparison = _compare(challenger, incumbent, metric)
    return challenger if comparison.better else incumbent, (
        f"{challenger.name} is best on validation, and on test is "
        f"{'' if comparison.better else 'not '}significantly better than the champion's recipe "
        f"({incumbent.name}): {metric} {challenger.scores[metric]:.4f} against "
        f"{incumbent.scores[metric]:.4f}, with a 95% lower bound of {comparison.low:+.4f} on the "
        f"gain; {comparison.users_differing:,} of {len(challenger.per_user):,} users differ."
    )


def _compare(first: Contender, second: Contender, metric: str) -> Comparison:
    sign = Metric.parse(metric).sign
    return paired_bootstrap(sign * np.array(first.per_user), sign * np.array(second.per_user))
