"""Refit a variant with the validation events, for as many epochs as validation chose."""

import time

from pipeline.stages import paths
from pipeline.stages.exchange import say
from pipeline.stages.fits import BEFORE_TEST, fitter_for, tuning_of
from pipeline.stages.timings import note_seconds


def run(name: str) -> None:
    tuning = tuning_of(name)
    fitter = fitter_for(tuning.recipe.model, *BEFORE_TEST)
    say("refitting with the validation events")
    start = time.perf_counter()
    scorer, epochs = fitter.trained(tuning.recipe, *tuning.settled.epochs)
    seconds = time.perf_counter() - start
    fitter.around(scorer, tuning.recipe, epochs).save(paths.VariantPaths(name).model)
    note_seconds(name, seconds)
    say(f"refitted on {fitter.n_events:,} events")
