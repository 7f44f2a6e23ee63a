"""A linear filter plus an ideal low-pass one on the graph of users and items. Nothing is trained.

Shen et al., "How Powerful is Graph Convolution for Recommendation?", CIKM 2021. The linear filter
keeps each item's strongest links, so that memory never grows with the square of the items.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import linalg, sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Runtime
from pipeline.models.scorers.linear import GraphFilter
from pipeline.models.voting import RECENCY, VotingModel, build_capped_matrix, strongest_links

_POWER_STEPS, _OVERSAMPLING = 6, 1.25


class GfCf(VotingModel):
    factors: int = Field(256, ge=1, le=4096)
    neighbors: int = Field(500, ge=1)
    low_pass: float = Field(0.3, ge=0)
    user_damping: float = Field(0.5, ge=0, le=1)
    item_damping: float = Field(0.5, ge=0, le=1)

    search_space: ClassVar[dict[str, Any]] = {
        "factors": {"low": 16, "high": 768, "log": True},
        "low_pass": {"low": 0.02, "high": 3, "log": True},
        "user_damping": {"low": 0.2, "high": 0.7},
        "item_damping": {"low": 0.2, "high": 0.6},
        **RECENCY,
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        matrix = build_capped_matrix(events)
        user_scales = matrix.sum(axis=1).clip(1) ** -self.user_damping
        item_scales = matrix.sum(axis=0).clip(1) ** -self.item_damping
        graph = (sparse.diags_array(user_scales) @ matrix @ sparse.diags_array(item_scales)).tocsr()
        strengths, directions = _leading(graph, self.factors, np.random.default_rng(runtime.seed))
        # With the paper's dampings the greatest strength is 1; with others, it is made so.
        graph /= np.float32(np.sqrt(strengths[-1]))
        linear = strongest_links(graph, self.neighbors, runtime)
        encode = directions * item_scales[:, None]
        decode = np.ascontiguousarray(self.low_pass * directions.T / item_scales)
        yield Epoch(GraphFilter(self.recency_in(events), linear, encode, decode))


def _leading(
    graph: sparse.csr_array, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The greatest eigenvalues of `graph.T @ graph`, rising, and their vectors (Halko, 2011)."""
    width, back = min(int(count * _OVERSAMPLING) + 8, graph.shape[1]), graph.T.tocsr()
    basis = rng.standard_normal((graph.shape[1], width), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = back @ (graph @ (back @ (graph @ basis)))
        basis = linalg.qr(basis, mode="economic", overwrite_a=True, check_finite=False)[0]
    reached = graph @ basis
    strengths, turns = linalg.eigh(reached.T @ reached)
    return strengths[-count:], basis @ turns[:, -count:]
