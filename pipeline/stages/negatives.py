"""The sampled evaluation's candidates, drawn once and shared by all variants."""

from itertools import accumulate

import pandas as pd

from pipeline.data.filters import fitted_rows
from pipeline.data.negatives import evaluation_candidates, given_candidates
from pipeline.data.stored import count_events, read_events
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark, param, say, write_table
from pipeline.training import Training

_HELD_OUT = paths.PARTS[1:]


def run() -> None:
    if param("task") == "rate":
        for part in _HELD_OUT:
            write_table(
                paths.negatives_of(part), pd.DataFrame(columns=["user", "item"], dtype="str")
            )
        say("none, for ratings")
        return
    count, seed = int(param("evaluation", "negatives")), int(param("evaluation", "seed"))
    training, given = Training.parse(param("training")), pd.read_parquet(paths.GIVEN_NEGATIVES)
    (_by_spark if on_spark() else _here)(training, given, count, seed)
    say(f"{count} for each held-out user" + "; those of the test are given" * bool(len(given)))


def _here(training: Training, given: pd.DataFrame, count: int, seed: int) -> None:
    files = list(map(paths.events_of, paths.PARTS))
    events = read_events(*files, wanted=lambda name: name in ("user", "item", "step", "weight"))
    ends = list(accumulate(map(count_events, files)))
    for offset, part in enumerate(_HELD_OUT):
        fitted, held_out = events[: ends[offset]], events[ends[offset] : ends[offset + 1]]
        if part == "test" and len(given):
            candidates = given_candidates(given, held_out)
        else:
            learned = fitted_rows(fitted, training.min_user_events, training.min_item_events)
            scorable = fitted["item"][learned]
            candidates = evaluation_candidates(fitted, held_out, scorable, count, 2 * seed + offset)
        write_table(paths.negatives_of(part), candidates)


def _by_spark(training: Training, given: pd.DataFrame, count: int, seed: int) -> None:
    from pipeline.spark.negatives import drawn_negatives, given_negatives
    from pipeline.spark.splits import held_out
    from pipeline.stages import cluster

    for offset, part in enumerate(_HELD_OUT):
        parts = held_out(cluster.parts_of_the_split("train", "validation", part), part).kept()
        if part == "test" and len(given):
            candidates = given_negatives(parts, given)
        else:
            candidates = drawn_negatives(parts, training, count, 2 * seed + offset)
        cluster.write(candidates.together().kept(), negatives=paths.negatives_of(part))
        parts.forget()
