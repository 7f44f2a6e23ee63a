"""The CUDA forms equal the CPU's. They run on torch's CPU device always, and on a GPU if any."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse

import pipeline
from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata
from pipeline.data.interactions import Interactions
from pipeline.data.negatives import NegativeSampler
from pipeline.models import ease, least_squares
from pipeline.models.als import Als
from pipeline.models.base import Runtime
from pipeline.models.cuda import inversion
from pipeline.models.cuda.least_squares import make_torch_sides
from pipeline.models.cuda.tables import TorchMachine
from pipeline.models.scorers.vectors import Confidence
from pipeline.models.threads import Workers
from tests.devices import DEVICES
from tests.logs import events_of, rating_log, shop_log

ON_THE_CPU = Runtime(0, 2, "cpu", repeats=False)


@pytest.fixture
def matrix():
    cells = np.random.default_rng(0).random((70, 45), np.float32)
    cells[3] = 1
    return sparse.csr_array(9 * cells * (cells < 0.2))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("width", [5, 16, 37])
@pytest.mark.parametrize("has_weights", [False, True])
def test_an_epoch_of_als_is_the_same(device, width, has_weights):
    rng = np.random.default_rng(1)
    # The last user and the last item have no events, and many pairs recur.
    users, items = np.sort(rng.integers(69, size=700)), rng.integers(44, size=700)
    events = Interactions(
        users, items, 70, 45, weights=3 * rng.random(700) if has_weights else None
    )
    start = [rng.standard_normal((n, width), np.float32) / width**0.5 for n in (70, 45)]
    confidence = Confidence(alpha=2, l2=3, l2_scaling=1)

    def compute_scores(of_users, of_items):
        user_vectors = of_users.held(start[0])
        item_vectors = of_items.held(of_users.multiply_by_cooccurrences(start[1]) / 100)
        of_users.improve(user_vectors, item_vectors)
        of_items.improve(item_vectors, user_vectors)
        return of_users.array(user_vectors) @ of_items.array(item_vectors).T

    with Workers(2) as workers:
        sides = least_squares.make_sides(events, confidence, width, "cpu", workers)
        expected = compute_scores(*sides)
    actual = compute_scores(*make_torch_sides(events, confidence, 3, device))
    assert actual == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_an_epoch_of_als_keeps_its_scorer_through_later_epochs(device):
    events = Corpus.build(events_of(shop_log()), Metadata()).interactions
    runtime = Runtime(0, 1, device, repeats=False)
    expected = next(Als().train(events, runtime)).scorer
    first, *_, last = Als().train(events, runtime)
    assert first.scorer.user_vectors == pytest.approx(expected.user_vectors, abs=1e-4)
    assert last.scorer.user_vectors != pytest.approx(expected.user_vectors, abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_the_inverse_of_ease_is_the_same(matrix, device, monkeypatch):
    monkeypatch.setattr(inversion, "_BLOCK_CELLS", 1000)
    matrix.data[:] = 1
    expected = ease._inverse_gram(matrix, 4, ON_THE_CPU)
    assert inversion.inverse_gram(matrix, 4, device) == pytest.approx(expected, abs=1e-6)
    assert inversion.inverse_gram(matrix, -99, device) is None


@pytest.mark.parametrize("device", DEVICES)
def test_the_negatives_are_the_same(matrix, device):
    sampler, users = NegativeSampler(matrix, np.arange(45) % 4), np.arange(70)
    moved = sampler.moved(torch, lambda array: torch.as_tensor(array, device=device))
    quantiles = np.random.default_rng(0).random((70, 9))
    drawn = moved.draw(*(torch.tensor(array, device=device) for array in (users, quantiles)))
    assert drawn.tolist() == sampler.draw(users, quantiles).tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["als", "ease", "sasrec"])
def test_a_model_from_a_device_lists_the_same_there_and_on_a_cpu(name, device, tmp_path):
    settings = {"epochs": 2} if name == "sasrec" else {}
    model = pipeline.fit(rating_log(), name, device=device, **settings).on(TorchMachine(2, device))
    model.save(tmp_path / "model")
    there, here = model.recommend_all(3), pipeline.load(tmp_path / "model").recommend_all(3)
    assert pipeline.load(tmp_path / "model", "auto").recommend_all(3)["item"].equals(here["item"])
    assert there["item"].equals(here["item"])
    assert there["score"].tolist() == pytest.approx(here["score"].tolist(), abs=1e-5)


@pytest.mark.parametrize("device", DEVICES)
def test_running_out_of_memory_names_the_settings_to_change(device):
    # One batch takes 15 GB, and the process may have 4.
    script = f"""
import psutil, resource, torch, pipeline
from tests.logs import shop_log
if "{device}" == "cpu":
    resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 2**32] * 2)
else:
    torch.cuda.set_per_process_memory_fraction(2**32 / torch.cuda.mem_get_info()[1])
settings = dict(loss="bpr", negatives=500, factors=4096, batches_per_epoch=1, device="{device}")
pipeline.fit(shop_log(), "fm", threads=1, **settings)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    memory = "GPU memory" if device == "cuda" else "memory"
    assert f"MachineError: fm ran out of {memory}; lower `factors` or `negatives`" in said
