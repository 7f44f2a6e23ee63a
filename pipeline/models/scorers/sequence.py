"""A causal transformer over a history. Training runs this same code on torch's arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.data.histories import TIME, gap_bands
from pipeline.data.interactions import Queries
from pipeline.data.ragged import Ragged
from pipeline.models.scorers.base import Products

# A NumPy array or a torch tensor.
Array = Any

_BATCH_PLACES = 2048
NORM_EPSILON = 1e-5


class Kernels:
    """The steps that NumPy and torch spell differently."""

    def get_positions(self, items: Array) -> Array:
        return np.arange(items.shape[1])

    def rows(self, table: Array, codes: Array) -> Array:
        return table[codes]

    def make_attention_mask(self, is_hidden: Array) -> Array:
        return np.where(is_hidden, np.float32(-np.inf), np.float32(0))

    def norm(self, x: Array) -> Array:
        x = x - x.mean(axis=-1, keepdims=True)
        return x / np.sqrt(np.square(x).mean(axis=-1, keepdims=True) + NORM_EPSILON)

    def softmax(self, x: Array) -> Array:
        x = np.exp(x - x.max(axis=-1, keepdims=True))
        return x / x.sum(axis=-1, keepdims=True)

    def silu(self, x: Array) -> Array:
        return x * (0.5 + 0.5 * np.tanh(0.5 * x))

    def drop(self, x: Array) -> Array:
        return x


def encode(
    weights: Mapping[str, Array],
    items: Array,
    gaps: Array,
    users: Array,
    kernels: Kernels,
    last_only: bool = False,
) -> Array:
    """A vector for each place in rows of `items`. A place sees earlier ones of the same `users`.

    Places are told apart by a learned bias for each distance, so a row may start anywhere.
    """
    n_rows = len(items)
    n_blocks, _, heads = weights["distance"].shape
    positions = kernels.get_positions(items)
    distances = abs(positions[:, None] - positions)
    is_hidden = (users[:, :, None] != users[:, None]) | (positions[:, None] < positions)
    blocked = kernels.make_attention_mask(is_hidden)

    def by_head(x: Array) -> Array:
        return x.reshape(n_rows, x.shape[1], heads, -1).swapaxes(1, 2)

    x = kernels.rows(weights["inputs"], items) + kernels.rows(weights["gaps"], gaps)
    x = kernels.drop(kernels.norm(x))
    for block in range(n_blocks):
        own = {name: weights[name][block] for name in BLOCK_WEIGHTS}
        asking = slice(-1 if last_only and block == n_blocks - 1 else 0, None)
        normed = kernels.norm(x)
        keys, values = by_head(normed @ own["key"]), by_head(normed @ own["value"])
        x, normed = x[:, asking], normed[:, asking]
        nearness = kernels.rows(own["distance"], distances[asking]).swapaxes(0, 2).swapaxes(1, 2)
        logits = by_head(normed @ own["query"]) @ keys.swapaxes(2, 3) * keys.shape[3] ** -0.5
        attended = kernels.softmax(logits + nearness + blocked[:, None, asking]) @ values
        attended = attended.swapaxes(1, 2).reshape(x.shape) * kernels.silu(normed @ own["gate"])
        x = x + kernels.drop(attended @ own["mix"])
        x = x + kernels.drop(kernels.silu(kernels.norm(x) @ own["widen"]) @ own["narrow"])
    return kernels.norm(x) * weights["gain"]


BLOCK_WEIGHTS = ("distance", "query", "key", "value", "gate", "mix", "widen", "narrow")


@dataclass(frozen=True)
class Transformer(Products):
    weights: dict[str, np.ndarray]
    item_vectors: np.ndarray
    item_bias: np.ndarray
    reads_times: bool

    @property
    def details(self) -> tuple[str, ...]:
        return (TIME,) if self.reads_times else ()

    def query_vectors(self, queries: Queries) -> np.ndarray:
        vectors = np.empty((len(queries), self.item_vectors.shape[1]), np.float32)
        for rows, inputs in self.make_batches(queries, _BATCH_PLACES):
            vectors[rows] = encode(self.weights, *inputs, Kernels(), last_only=True)[:, -1]
        return vectors

    def make_batches(
        self, queries: Queries, token_count: int
    ) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
        """Yield rows of `queries` with about `token_count` tokens, and their inputs to `encode`."""
        history = queries.history.tail(self.weights["distance"].shape[1])
        # Histories of like length go together, so that little is padding.
        waiting = np.argsort(-history.lengths, kind="stable")
        while len(waiting):
            rows, waiting = np.split(waiting, [-(-token_count // history.lengths[waiting[0]])])
            yield rows, self._pad_histories(history[rows])

    def _pad_histories(self, history: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        filled = np.arange(history.lengths.max())[::-1] < history.lengths[:, None]
        items, gaps = np.zeros((2, *filled.shape), np.int64)
        items[filled], gaps[filled] = history.pairs()[1], gap_bands(history) * self.reads_times
        return items, gaps, filled
