"""The one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor, nn

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.neural.adamw import AdamW
from pipeline.models.neural.batches import Batch
from pipeline.models.neural.devices import pick_device
from pipeline.models.neural.objective import Objective
from pipeline.models.neural.replay import ReplayedStep, uses_cuda_graphs
from pipeline.models.neural.settings import NeuralModel, TorchModel
from pipeline.models.scorers.base import Scorer


class Trainable(nn.Module, ABC):
    def undecayed(self) -> list[Tensor]:
        """The weights that are spared weight decay."""
        return []

    @abstractmethod
    def export(self) -> Scorer:
        """A torch-free copy of the network."""


class Network(Trainable):
    """One that learns to rank."""

    def make_batches(self, objective: Objective, batch_count: int) -> Iterable[Batch]:
        """Return one epoch's batches, on the device."""
        return objective.make_batches(objective.sample_events(batch_count))

    @abstractmethod
    def compute_loss(self, objective: Objective, batch: Batch) -> Tensor:
        """Return the batch's mean loss.

        A GPU may replay this from a CUDA graph, so it may use only buffers and `batch`, must not
        read a tensor's values on the host, and must not make shapes that depend on them.
        """


def run_epochs(
    build: Callable[[], Network], events: Interactions, settings: NeuralModel, runtime: Runtime
) -> Iterator[Epoch]:
    objective = Objective(events, settings, runtime, pick_device(runtime.device))
    batch_count = settings.n_batches(objective.example_count)
    return optimized(
        build,
        lambda network: network.make_batches(objective, batch_count),
        lambda network, batch: network.compute_loss(objective, batch),
        batch_count,
        settings,
        runtime,
    )


def optimized[T: Trainable](
    build: Callable[[], T],
    make_batches: Callable[[T], Iterable[Batch]],
    compute_loss: Callable[[T, Batch], Tensor],
    batch_count: int,
    settings: TorchModel,
    runtime: Runtime,
) -> Iterator[Epoch]:
    """Train with AdamW, and yield a moving average of the weights, which scores better."""
    device = pick_device(runtime.device)
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(runtime.threads)
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            torch.manual_seed(runtime.seed)
            network = build().to(device)
            yield from _run_epochs(network, make_batches, compute_loss, batch_count, settings)
    finally:
        torch.set_num_threads(callers_threads)


def _run_epochs[T: Trainable](
    network: T,
    make_batches: Callable[[T], Iterable[Batch]],
    compute_loss: Callable[[T, Batch], Tensor],
    batch_count: int,
    settings: TorchModel,
) -> Iterator[Epoch]:
    weights, spared = list[Tensor](network.parameters()), network.undecayed()
    decayed = [weight for weight in weights if all(weight is not other for other in spared)]
    optimizers = (
        AdamW(decayed, settings.learning_rate, settings.weight_decay),
        AdamW(spared, settings.learning_rate, 0),
    )
    averages = [weight.detach().clone() for weight in weights]
    horizon = max(1, settings.average_epochs * batch_count)
    total_loss = weights[0].new_zeros(())

    def run_step(batch: Batch) -> None:
        loss = compute_loss(network, batch)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        total_loss.add_(loss.detach())

    step = ReplayedStep(run_step) if uses_cuda_graphs(total_loss.device) else run_step
    step_count = 0
    for _ in range(settings.epochs):
        steps_before = step_count
        total_loss.zero_()
        for batch in make_batches(network):
            step(batch)
            step_count += 1
            with torch.no_grad():
                torch._foreach_lerp_(averages, weights, 1 / min(step_count, horizon))
        mean_loss = total_loss.item() / max(1, step_count - steps_before)
        yield Epoch(_export_with(averages, network), mean_loss)


@torch.no_grad()
def _export_with(averages: list[Tensor], network: Trainable) -> Scorer:
    def swap() -> None:
        for average, weight in zip(averages, network.parameters(), strict=True):
            average.data, weight.data = weight.data, average.data

    swap()
    scorer = network.eval().export()
    swap()
    network.train()
    return scorer
