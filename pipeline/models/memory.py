"""Running out of memory, as a message that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import MachineError

# In torch's errors, for a GPU and for the host.
_OUT_OF_MEMORY = ("out of memory", "ALLOC_FAILED", "can't allocate memory")


@contextmanager
def within_memory(work: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError) or any(s in str(error) for s in _OUT_OF_MEMORY)):
            raise
        if "CUDA" in str(error):
            raise MachineError(
                f"{work} ran out of GPU memory; {remedy}, or set `device` to cpu"
            ) from None
        raise MachineError(f"{work} ran out of memory; {remedy}") from None
