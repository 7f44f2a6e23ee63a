"""Tables of scores that stay on the device. Only the best few of each row come back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F  # noqa: N812

from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.models.cuda.matrices import on_device
from pipeline.models.memory import within_memory
from pipeline.models.neural.batches import expand_ranges
from pipeline.models.neural.kernels import TorchKernels
from pipeline.models.scorers.base import Products, Scorer
from pipeline.models.scorers.linear import ItemWeights
from pipeline.models.scorers.sequence import Transformer, encode
from pipeline.models.tables import Machine, Table, Tabulator
from pipeline.models.topk import Cells

_BLOCK_CELLS, _BLOCK_ROWS = 1 << 27, 4096
_BATCH_TOKENS = 1 << 17
# Top-k looks only into the groups of this many columns that have the highest maximums.
_GROUP_SIZE = 64

_fitting = partial(within_memory, "scoring", "lower `threads`")


@dataclass(frozen=True)
class TorchMachine(Machine):
    """Products of vectors, and dense weights of items, are scored there. The rest stay here."""

    device: str = "cuda"

    @_fitting()
    def tabulator(self, scorer: Scorer, n_items: int, allowed: np.ndarray | None) -> Tabulator:
        on_this_device = partial(_OnDevice, n_items=n_items, allowed=allowed, device=self.device)
        if isinstance(scorer, Products) and scorer.is_only_products and scorer.is_personal:
            encoder = _make_encoder(scorer, self.device)
            return on_this_device(encoder, scorer.item_vectors.T, scorer.item_bias)
        if type(scorer) is ItemWeights and isinstance(scorer.weights, np.ndarray):
            return on_this_device(
                lambda queries: on_device(scorer.voters(queries), self.device), scorer.weights, None
            )
        return super().tabulator(scorer, n_items, allowed)


def _make_encoder(scorer: Products, device: str) -> Callable[[Queries], Tensor]:
    """Return a function that gives `scorer.query_vectors` on `device`."""
    send = partial(torch.tensor, device=device)
    if not isinstance(scorer, Transformer):
        return lambda queries: send(scorer.query_vectors(queries))
    weights = {name: send(weight) for name, weight in scorer.weights.items()}
    kernels = TorchKernels(nn.Identity(), torch.float32)

    def encode_queries(queries: Queries) -> Tensor:
        vectors = weights["inputs"].new_empty(len(queries), scorer.item_vectors.shape[1])
        for rows, inputs in scorer.make_batches(queries, _BATCH_TOKENS):
            items, gaps, users = map(send, inputs)
            vectors[send(rows)] = encode(weights, items, gaps, users, kernels, last_only=True)[:, 0]
        return vectors

    return encode_queries


class _OnDevice(Tabulator):
    def __init__(
        self,
        inputs: Callable[[Queries], Tensor],
        weights: np.ndarray,
        bias: np.ndarray | None,
        n_items: int,
        allowed: np.ndarray | None,
        device: str,
    ) -> None:
        self.height = min(max(1, _BLOCK_CELLS // n_items), _BLOCK_ROWS)
        self._inputs, self._send = inputs, partial(torch.tensor, device=device)
        width = n_items + -n_items % _GROUP_SIZE
        offsets = np.full(width, -np.inf, np.float32)
        offsets[: weights.shape[1]] = 0 if bias is None else bias
        if allowed is not None:
            offsets[:n_items][~allowed] = -np.inf
        self._offsets = self._send(offsets)
        self._weights = F.pad(self._send(weights), (0, width - weights.shape[1]))

    @_fitting()
    def table(self, queries: Queries) -> Table:
        scores = (self._inputs(queries) @ self._weights).add_(self._offsets)
        if queries.seen is not None:
            scores[self._get_pairs(queries.seen)] = -torch.inf
        return _Scores(scores)

    def _get_pairs(self, lists: Ragged) -> tuple[Tensor, Tensor]:
        """`lists.pairs()`. A block's lists lie close together, so one slice of values is sent."""
        first = lists.starts.min()
        rows, indices = expand_ranges(self._send(lists.starts - first), self._send(lists.lengths))
        return rows, self._send(lists.values[first : lists.ends.max()]).long()[indices]


@dataclass(frozen=True)
class _Scores(Table):
    scores: Tensor

    @_fitting()
    def best(self, depth: int) -> Cells:
        # Sorts are stable and groups are contiguous, so ties go to the lower code.
        grouped = self.scores.unflatten(1, (-1, _GROUP_SIZE))
        groups = grouped.amax(dim=2).argsort(descending=True, stable=True)[:, :depth].sort().values
        candidates = grouped.gather(1, groups[..., None].expand(-1, -1, _GROUP_SIZE)).flatten(1)
        values, columns = (
            part[:, :depth] for part in candidates.sort(descending=True, stable=True)
        )
        items = groups.gather(1, columns // _GROUP_SIZE) * _GROUP_SIZE + columns % _GROUP_SIZE
        scores = values.numpy(force=True)
        is_listed = scores > -np.inf
        return is_listed.nonzero()[0], items.numpy(force=True)[is_listed], scores[is_listed]

    def at(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        cells = torch.tensor(np.array([rows, items], np.int64), device=self.scores.device)
        return self.scores[cells[0], cells[1]].numpy(force=True)
