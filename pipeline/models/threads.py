"""Sharing work among threads. NumPy and numba's kernels let go of the interpreter's lock."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import lru_cache
from typing import Any, Self, TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")


def native_threads(count: int) -> AbstractContextManager[Any]:
    """Limits BLAS and OpenMP."""
    return _libraries(len(sys.modules)).limit(limits=count)


@lru_cache(1)
def _libraries(_n_modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import adds one."""
    return ThreadpoolController()


class Workers(ExitStack):
    """Inside it BLAS keeps to one thread, since its idle ones would spin on the workers' cores."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def __enter__(self) -> Self:
        self.enter_context(native_threads(1))
        self._pool = self.enter_context(ThreadPoolExecutor(self.count))
        return self

    def __call__(self, work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
        return list((self._pool.map if self.count > 1 else map)(work, parts))
