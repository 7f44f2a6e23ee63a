"""Choosing where many queries are scored at once, for evaluation or for every user's list."""

from pipeline.cores import usable_cores
from pipeline.models.devices import uses_cuda
from pipeline.models.tables import Machine


def machine_for(device: str, threads: int | None = None) -> Machine:
    if not uses_cuda(device):
        return Machine(threads or usable_cores())
    from pipeline.models.cuda.tables import TorchMachine

    return TorchMachine(threads or usable_cores())
