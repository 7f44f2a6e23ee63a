"""The service to beat: BentoML's defaults around implicit's `recommend`."""

from typing import Any

import bentoml
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits


@bentoml.service
class Peer:
    def __init__(self) -> None:
        threadpool_limits(1)
        self.model, self.had = (
            AlternatingLeastSquares.load("peer.npz"),
            sparse.load_npz("user-items.npz"),
        )

    @bentoml.api
    def recommend(self, user: int, k: int = 10, history: list[int] | None = None) -> dict[str, Any]:
        had = self.had[user]
        if history:
            had = had + sparse.csr_matrix(
                ([1.0] * len(history), history, [0, len(history)]), had.shape
            )
        items, scores = self.model.recommend(user, had, k, recalculate_user=bool(history))
        pairs = zip(items.tolist(), scores.tolist(), strict=True)
        return {"items": [{"id": item, "score": score} for item, score in pairs]}
