"""Races to a quality. The peer's best epoch sets it, on validation; the test plays no part."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchmarks.race.results import Result
from benchmarks.race.track import OURS, Track

_EPOCHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30)
_RECTOOLS = {"n_factors": 64, "n_blocks": 2, "n_heads": 2, "session_max_len": 100}


def _race(track: Track, names: tuple[str, str, str], theirs: Any, ours: Any, **stop: Any) -> Result:
    work, data, peer = names
    files = track.log(data).validation
    other = track.run(peer, work, files, settings=theirs, **stop)
    for epochs in _EPOCHS:
        settings = ours | {"epochs": epochs}
        if (mine := track.run(OURS, work, files, settings=settings))["ndcg"] >= other["ndcg"]:
            break
    notes = f"{epochs} epochs; theirs {other['curve']}"
    result = Result.of(names, other, mine, 10, notes)
    return replace(result, as_good=mine["ndcg"] >= other["ndcg"])


def _precision() -> str:
    import torch

    from pipeline.models.neural.devices import quick_dtype

    return "bf16-mixed" if quick_dtype(torch.device("cpu")) == torch.bfloat16 else "32"


def sasrec(track: Track) -> Iterator[Result]:
    theirs = _RECTOOLS | {"lr": 0.01, "precision": _precision(), "scored_every": 3}
    yield _race(track, ("sasrec", "ML-100K", "RecTools"), theirs, {}, patience=4)


def sasrec_1m(track: Track) -> Iterator[Result]:
    theirs = _RECTOOLS | {"lr": 0.005, "precision": _precision(), "scored_every": 4}
    ours = {"weight_decay": 0.1, "dropout": 0.1, "average_epochs": 0.3}
    yield _race(track, ("sasrec", "ML-1M", "RecTools"), theirs, ours, patience=99, seconds=1800)


def lightgcn(track: Track) -> Iterator[Result]:
    """Both have larger batches and steps than by default, which get there sooner."""
    theirs = {"n_layers": 3, "train_batch_size": 8192, "learning_rate": 0.02, "reg_weight": 1e-4}
    ours = {"learning_rate": 0.1, "batches_per_epoch": 16, "average_epochs": 0.3}
    yield _race(track, ("lightgcn", "ML-100K", "RecBole"), theirs, ours, patience=15)
