"""The sampled evaluation's candidates. Users leave their buckets for their lots, and come back."""

from functools import partial

import numpy as np
import pandas as pd

from pipeline.data.feedback import is_target
from pipeline.data.hashing import shares_of
from pipeline.data.negatives import count_lots, evaluation_candidates, given_candidates
from pipeline.spark.buckets import Buckets, Tables
from pipeline.spark.corpus import learned_counts
from pipeline.training import Training


def drawn_negatives(parts: Buckets, training: Training, count: int, seed: int) -> Buckets:
    """The table `negatives`, from the tables `fitted` and `held_out`."""

    def of_held_out_users(_: int, tables: Tables) -> Tables:
        fitted, held_out = tables["fitted"], tables["held_out"]
        users = held_out["user"][is_target(held_out)].unique()
        return {
            "fitted": fitted[fitted["user"].isin(users)][["user", "item"]],
            "held_out": held_out[held_out["user"].isin(users)][["user", "item"]],
            "counts": pd.DataFrame({"users": [len(users)]}),
        }

    scorable = learned_counts(parts.only("fitted").named("events"), training)[0]
    needed = parts.each(of_held_out_users).kept()
    n_lots = count_lots(needed.only("counts").totals()["counts"]["users"].item()) or 1

    def drawn(_: int, tables: Tables) -> Tables:
        held_out = tables["held_out"].sort_values("user")
        items = pd.Series(scorable)
        return {
            "negatives": evaluation_candidates(
                tables["fitted"], held_out, items, count, seed, n_lots
            )
        }

    lots = needed.only("fitted", "held_out").dealt(partial(_shares, n_lots), n_lots)
    return lots.each(drawn).dealt(partial(_shares, parts.count), parts.count)


def given_negatives(parts: Buckets, given: pd.DataFrame) -> Buckets:
    return parts.each(lambda _, tables: {"negatives": given_candidates(given, tables["held_out"])})


def _shares(count: int, rows: pd.DataFrame) -> np.ndarray:
    return shares_of(rows["user"], count)
