"""The training loop can be replayed from a CUDA graph, and then trains as it does eagerly."""

import warnings

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata
from pipeline.data.frames import metadata_from_table
from pipeline.models.base import Runtime
from pipeline.models.neural import devices
from pipeline.models.neural.replay import CUDA_GRAPHS
from pipeline.models.recipe import Recipe
from tests.devices import needs_cuda
from tests.logs import events_of, shop_items, shop_log

NETWORKS = [
    ("fm", {"features": True, "recent": 3}),
    ("fm", {"loss": "in-batch"}),
    ("fm", {"loss": "sampled-softmax", "sampling": "popularity"}),
    ("two-tower", {"rating_weight": 1}),
    *(
        (name, {})
        for name in ("nfm", "sasrec", "lightgcn", "jncf", "fm-gcn", "fm-gat", "gat-rating")
    ),
]
# On a GPU, each of these waits for the device.
READS = {
    *("item", "tolist", "numpy", "cpu", "nonzero", "unique", "bincount", "masked_select"),
    *("__bool__", "__int__", "__float__", "__index__"),
}
CONSTRUCTORS = {"tensor", "as_tensor", "asarray"}


class TransferCounter(TorchFunctionMode):
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        is_unsized = name == "repeat_interleave" and kwargs.get("output_size") is None
        is_masked = name == "__getitem__" and getattr(args[1], "dtype", None) == torch.bool
        is_upload = name in CONSTRUCTORS and not torch.is_tensor(args[0])
        self.count += name in READS or is_unsized or is_masked or is_upload
        return function(*args, **kwargs)


def start_training(name, settings, device, batch_count=17):
    log = shop_log().assign(rating=lambda log: log.index % 5)
    corpus = Corpus.build(events_of(log), Metadata(metadata_from_table(shop_items(), "item")))
    batching = {"batches_per_epoch": batch_count}
    if name == "sasrec":
        batching = {"batch_size": len(log) // batch_count, "length": 10}
    model = Recipe.of(name, {"factors": 8, "epochs": 3} | batching | settings).build()
    return model.train(corpus.interactions, Runtime(0, 1, device, repeats=False))


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_training_transfers_do_not_grow_with_the_batch_count(name, settings, monkeypatch):
    monkeypatch.setattr(devices, "_REPLAYING_DEVICE_TYPES", {"cpu"})
    monkeypatch.setattr("pipeline.models.neural.objective._MIN_MASK_CAPACITY", 1)

    def count_transfers(batch_count):
        epochs = start_training(name, settings | {"epochs": 1}, "cpu", batch_count)
        with TransferCounter() as counter:
            list(epochs)
        return counter.count

    count_transfers(2)  # Importing a library may make tensors too.
    assert count_transfers(20) == count_transfers(17) > 0


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_training_makes_every_tensor_on_its_own_device(name, settings, monkeypatch):
    monkeypatch.setattr(devices, "_REPLAYING_DEVICE_TYPES", {"cpu"})
    monkeypatch.setattr("pipeline.models.neural.objective._MIN_MASK_CAPACITY", 1)
    expected = [epoch.loss for epoch in start_training(name, settings | {"epochs": 2}, "cpu")]
    epochs = start_training(name, settings | {"epochs": 2}, "cpu")
    first = next(epochs)
    # A tensor made without `device` is now on the wrong one, as it would be beside a GPU.
    with torch.device("meta"):
        (second,) = epochs
    assert [first.loss, second.loss] == expected


@needs_cuda
@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_training_waits_for_the_gpu_do_not_grow_with_the_batch_count(name, settings):
    def count_waits(batch_count):
        epochs = start_training(name, settings, "cuda", batch_count)
        next(epochs)
        with warnings.catch_warnings(record=True, action="always") as waits:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                list(epochs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing CUDA operation" in str(wait.message) for wait in waits)

    assert count_waits(40) == count_waits(17) > 0


@needs_cuda
@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_replayed_steps_give_the_losses_of_eager_ones(name, settings, monkeypatch):
    def get_losses():
        return np.array([epoch.loss for epoch in start_training(name, settings, "cuda")])

    monkeypatch.setenv(CUDA_GRAPHS, "1")
    replayed = get_losses()
    monkeypatch.delenv(CUDA_GRAPHS)
    assert replayed == pytest.approx(get_losses(), rel=0.01)
    assert replayed[-1] < replayed[0]
