"""The options that a project applies to every fit."""

from typing import Any, Literal

from pydantic import Field, field_validator

from pipeline.cores import usable_cores
from pipeline.models.base import Runtime
from pipeline.strict import Strict

_MOST_AUTO_THREADS = 8


class Training(Strict):
    seed: int = Field(0, ge=0, lt=2**32)
    threads: int | Literal["auto"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    repeats: bool = False
    patience: int = Field(3, ge=1)
    min_user_events: int = Field(0, ge=0)
    min_item_events: int = Field(0, ge=0)

    @field_validator("threads", mode="before")
    @classmethod
    def _count_or_auto(cls, given: Any) -> Any:
        if given != "auto" and not (isinstance(given, int) and given >= 1):
            raise ValueError("give auto, or a whole number from 1")
        return given

    @property
    def thread_count(self) -> int:
        """`auto` leaves room for two stages at once, which beats one with twice the threads."""
        if self.threads == "auto":
            return min(max(1, usable_cores() // 2), _MOST_AUTO_THREADS)
        return self.threads

    def runtime(self) -> Runtime:
        return Runtime(self.seed, self.thread_count, self.device, self.repeats)
