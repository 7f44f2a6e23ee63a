import numpy as np
import pytest

from pipeline.models.recipe import Recipe
from pipeline.release.gate import Contender, GateSettings, decide


def contender(name, share):
    """It finds the item of the first `share` of 200 users."""
    hits = (np.arange(200) < 200 * share).astype(float)
    scores = {"hr_at_10": hits.mean(), "coverage_at_10": 0.3}
    recipe = Recipe(model=name, settings={})
    return Contender(
        name=name, recipe=recipe, settled={"epochs": [1]}, scores=scores, per_user=hits.tolist()
    )


def decision(challenger, incumbent, baseline=0.1, earlier=None, **settings):
    return decide(
        contender("new", challenger),
        incumbent if isinstance(incumbent, str) else contender("old", incumbent),
        contender("popularity", baseline),
        earlier,
        GateSettings(metric="hr_at_10", **settings),
    )


@pytest.mark.parametrize(
    ("challenger", "incumbent", "outcome", "winner"),
    [
        (0.5, "there is no champion yet", "promoted", "new"),
        (0.6, 0.5, "promoted", "new"),
        (0.505, 0.5, "kept", "old"),
        (0.4, 0.5, "kept", "old"),
    ],
)
def test_only_a_significant_gain_replaces_the_incumbent(challenger, incumbent, outcome, winner):
    result = decision(challenger, incumbent)
    assert (result.outcome, result.winner.name) == (outcome, winner)


def test_only_a_significant_loss_to_the_baseline_blocks():
    assert decision(0.495, "none", baseline=0.5).outcome == "promoted"
    assert decision(0.3, "none", baseline=0.5, match_baseline=False).outcome == "promoted"
    blocked = decision(0.3, "none", baseline=0.5)
    assert blocked.outcome == "blocked"
    assert "significantly worse than popularity" in blocked.reasons[1]


def rater(name, error):
    errors = error + np.linspace(-0.1, 0.1, 200)
    scores = {"rmse": error, "r2": 1 - error}
    return contender(name, 0).model_copy(update={"scores": scores, "per_user": errors.tolist()})


@pytest.mark.parametrize(
    ("errors", "settings", "outcome", "reason"),
    [
        ((0.8, 0.9, 1.0), {}, "promoted", "is significantly better"),
        ((0.9, 0.8, 1.0), {"floors": {"rmse": 0.85, "r2": 0.15}}, "kept", "is not significantly"),
        ((0.8, 0.9, 0.7), {}, "blocked", "significantly worse than item-mean"),
        ((0.8, 0.9, 1.0), {"floors": {"rmse": 0.75}}, "blocked", "above the limit of 0.75"),
        ((0.8, 0.9, 1.0), {"floors": {"r2": 0.3}}, "blocked", "below the floor of 0.3"),
        ((1.0, 1.1, 1.2), {"max_drop": 0.2}, "blocked", "25.0% above the champion's 0.8000"),
    ],
)
def test_a_lower_error_is_the_better(errors, settings, outcome, reason):
    entrants = map(rater, ("new", "old", "item-mean"), errors, strict=True)
    result = decide(*entrants, 0.8, GateSettings(metric="rmse", **settings))
    assert result.outcome == outcome
    assert reason in result.reasons[-1]


def test_floors_bind_an_incumbent_that_stays():
    result = decision(0.4, 0.5, floors={"hr_at_10": 0.5, "coverage_at_10": 0.4})
    assert result.outcome == "blocked"
    assert result.reasons[1:] == ["old has coverage_at_10 0.3000, below the floor of 0.4."]


@pytest.mark.parametrize(("limit", "outcome"), [(None, "kept"), (0.6, "kept"), (0.4, "blocked")])
def test_a_drop_is_reported_and_blocks_only_past_a_limit(limit, outcome):
    result = decision(0.4, 0.4, earlier=0.8, max_drop=limit)
    assert result.outcome == outcome
    assert "50.0% below" in result.reasons[1]
