"""The names of metrics, such as `ndcg_at_10`, `sampled_hr_at_10` and `rmse`."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from pipeline.errors import RecmillError, unknown

Task = Literal["rank", "rate"]

PER_USER = ("hr", "recall", "precision", "mrr", "ndcg")
COVERAGE = "coverage"
# Of ratings. Only `LIKED` has a cutoff.
OF_ERRORS, LIKED = ("rmse", "mae", "r2"), "liked"
LARGEST_K = 1000
HEADLINE: dict[Task, str] = {"rank": "ndcg_at_10", "rate": "rmse"}


@dataclass(frozen=True)
class Metric:
    kind: str
    k: int = 0
    sampled: bool = False

    def __str__(self) -> str:
        return "sampled_" * self.sampled + self.kind + f"_at_{self.k}" * bool(self.k)

    @property
    def task(self) -> Task:
        return "rate" if self.kind in (*OF_ERRORS, LIKED) else "rank"

    @property
    def sign(self) -> int:
        """Times this, a higher score is always the better."""
        return -1 if self.kind in ("rmse", "mae") else 1

    @classmethod
    def parse(
        cls, name: str, kinds: tuple[str, ...] = (*PER_USER, COVERAGE, *OF_ERRORS, LIKED)
    ) -> Self:
        valid = [cls(kind, 0 if kind in OF_ERRORS else 10) for kind in kinds]
        valid += [cls(each.kind, 10, sampled=True) for each in valid if each.task == "rank"]
        match = re.fullmatch(r"(sampled_)?([a-z2]+)(?:_at_([1-9][0-9]*))?", name)
        if not match or cls(match[2], 10 * bool(match[3]), bool(match[1])) not in valid:
            raise RecmillError(unknown("metric", name, map(str, valid)))
        if int(match[3] or 0) > LARGEST_K:
            raise RecmillError(f"{name} is past the largest k, {LARGEST_K}")
        return cls(match[2], int(match[3] or 0), bool(match[1]))
