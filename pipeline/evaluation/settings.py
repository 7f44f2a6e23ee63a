"""The `evaluation` section of `params.yaml`."""

from typing import Annotated

from pydantic import Field

from pipeline.evaluation.names import LARGEST_K
from pipeline.strict import Strict

_HEADLINE_K = 10


class EvaluationSettings(Strict):
    k: list[Annotated[int, Field(ge=1, le=LARGEST_K)]]
    negatives: int = Field(ge=0, le=1000)
    seed: int = Field(ge=0)
    liked: float = 3
    folds: int = Field(0, ge=0, le=20)

    def cutoffs(self, of_the_gate: int = 0) -> list[int]:
        return sorted({*self.k, _HEADLINE_K, of_the_gate} - {0})
