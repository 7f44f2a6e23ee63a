import numpy as np
import pytest

from pipeline import RecmillError
from pipeline.data.negatives import evaluation_candidates
from pipeline.evaluation.names import Metric
from pipeline.fitting import Fitter, best_point
from pipeline.holdout import Holdout
from pipeline.models.recipe import Recipe
from pipeline.training import Training
from pipeline.tuning.study import best_trial, importances_of, run_study
from pipeline.tuning.variant import Variant
from tests.logs import events_of, leave_one_out, rating_log

NDCG = Metric("ndcg", 10)
SMALL = {"factors": 8, "batches_per_epoch": 4, "epochs": 6}


@pytest.fixture
def study(log, tmp_path):
    parts = leave_one_out(log)
    negatives = evaluation_candidates(parts.train, parts.validation, parts.train["item"], 9, 0)
    holdout = Holdout(parts.train, parts.validation, negatives, Training(threads=1))

    def run(journal="journal", say=lambda *_: None, **variant):
        return run_study(Variant(**variant), holdout, NDCG, tmp_path / journal, say)

    return run


def test_the_first_trial_is_the_untuned_variant_and_the_budget_holds(study):
    trials = study(model="item-knn", trials=4)
    assert trials[0]["settings"] == {"neighbors": 100, "shrink": 10, "recency": 0}
    assert len({trial["settings"]["neighbors"] for trial in trials}) == len(trials) == 4
    assert best_trial(trials, NDCG)["score"] == max(trial["score"] for trial in trials)
    assert study(model="item-knn", trials=2) == trials[:2]


def test_an_interrupted_study_resumes_to_the_same_end(study, tmp_path):
    def interrupt(trial, *_):
        if trial == "trial 7:":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(say=interrupt, model="ease", trials=9)
    with (tmp_path / "journal").open("a") as journal:
        journal.write('{"op_code":')
    (tmp_path / "journal.lock").touch()

    said = []
    resumed = study(say=lambda first, *_: said.append(first), model="ease", trials=9)
    assert said == ["resuming after 6 trials", "trial 7:", "trial 8:", "trial 9:"]
    assert resumed == study("unbroken", model="ease", trials=9)


def test_poor_trials_are_pruned_and_diverged_ones_passed_over(study):
    search = {"learning_rate": {"choices": [0.05, 1e-7, 1e6]}, "context": {"choices": [None, []]}}
    settings = SMALL | {"learning_rate": 0.05}
    trials = study(model="fm", settings=settings, search=search, trials=9)
    by_rate = {trial["settings"]["learning_rate"]: trial for trial in trials}
    assert by_rate[1e-7]["state"] == "PRUNED"
    assert len(by_rate[1e-7]["curve"]) == 3
    assert "diverged in epoch" in by_rate[1e6]["error"]
    assert best_trial(trials, NDCG)["settings"]["learning_rate"] == 0.05


def test_a_short_list_of_choices_is_tried_once_each(study):
    trials = study(model="popularity", trials=50)
    assert [trial["settings"]["half_life"] for trial in trials] == [None, 365, 90, 30, 7, 2]


def test_the_setting_that_matters_gets_the_importance():
    variant = Variant(model="item-knn", trials=40)
    rng = np.random.default_rng(0)
    settings = [
        {"neighbors": int(rng.integers(5, 1000)), "shrink": 1 + 99 * rng.random(), "recency": r}
        for r in np.linspace(0, 1.5, 40)
    ]
    shares = importances_of(
        variant, [{"settings": s, "score": s["recency"]} for s in settings], NDCG
    )
    assert shares["recency"] > 0.6
    assert sum(shares.values()) == pytest.approx(1, abs=0.01)


def test_a_study_with_no_good_trial_says_why(study):
    with pytest.raises(RecmillError, match="all 2 trials failed; the last: ease needs"):
        best_trial(study(model="ease", settings={"max_items": 5}, trials=2), NDCG)


def test_training_stops_when_validation_stops_improving(log):
    fitter, recipe = Fitter(events_of(log), Training(threads=1, patience=2)), Recipe.of("fm", SMALL)
    scores, lists = iter([0.1, 0.3, 0.2, 0.3, 0.9]), []

    def validate(recommender):
        lists.append(recommender.recommend("u0"))
        return next(scores)

    curve = (validated := fitter.curve(recipe, NDCG, validate)).curve
    assert (len(curve), best_point(curve, NDCG).epoch) == (4, 2)
    assert fitter.fit(recipe, epochs=2).recommend("u0") == lists[1] != lists[3]
    assert validated.recommender.recommend("u0") == lists[1]


@pytest.mark.parametrize("choices", [[100, 300], [100.0, 300.0]])
def test_a_whole_number_and_its_float_are_one_setting(study, choices):
    assert study(model="ease", search={"l2": {"choices": choices}}, trials=1)[0]["settings"] == {
        "l2": 300
    }
    assert (
        Recipe.of("ease", {}).model_dump_json() == Recipe.of("ease", {"l2": 300}).model_dump_json()
    )


def test_a_study_of_errors_seeks_the_lowest(tmp_path):
    events = events_of(rating_log())
    held = events.index % 5 == 0
    holdout = Holdout(events[~held], events[held], events[:0], Training(threads=1))
    variant = Variant(model="als-rating", search={"l2": {"choices": [1e4, 4, 1e3]}}, trials=3)
    records = run_study(variant, holdout, rmse := Metric("rmse"), tmp_path / "j", lambda *_: None)
    best = best_trial(records, rmse)
    assert best["settings"] == {"l2": 4}
    assert best["score"] == min(point["validation"] for point in best["curve"]) < 0.5
    assert [record["state"] for record in records] == ["COMPLETE", "PRUNED", "PRUNED"]
