"""The features of `bayesian-fm`, its chains, and the running mean of their draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from pipeline.data.descriptions import Descriptions
from pipeline.data.events import DAY
from pipeline.data.interactions import Interactions
from pipeline.data.ratings import Ratings
from pipeline.models.kernels.gibbs import Block, Side
from pipeline.models.rating.base import Estimate, biased
from pipeline.models.scorers.rated import Biases, Moods

if TYPE_CHECKING:
    from pipeline.models.rating.bayesian_fm import BayesianFm

# Early draws still show where the chains began, so an epoch's share grows up to this one.
_SETTLED_EPOCH = 4


@dataclass(frozen=True)
class Design:
    """`blocks` are of users, of items and, where there are dates, of each user's days."""

    ratings: Ratings
    blocks: list[Block]
    # The user and the day of each row of the third block.
    visits: np.ndarray

    @classmethod
    def of(cls, events: Interactions, settings: "BayesianFm") -> Self:
        ratings = events.rated
        n_items = len(events.about_items) if settings.features else events.n_items
        # Unrated events tell of taste too.
        had = (events.matrix + ratings.by_user()).sign()

        def groups(had: sparse.csr_array, about: Descriptions, n: int) -> list[sparse.csr_array]:
            had = had.copy()
            had.resize(n, had.shape[1])
            optional = [had] * settings.implicit + [about.features[:n]] * settings.features
            return [sparse.eye_array(n, format="csr"), *map(_unit_rows, optional)]

        users = groups(had, events.about_users, events.n_users)
        items = groups(had.T.tocsr(), events.about_items, n_items)
        blocks = [
            Block.of(users, ratings.users, ratings.items),
            Block.of(items, ratings.items, ratings.users),
        ]
        if not settings.time or ratings.times is None:
            return cls(ratings, blocks, np.empty((2, 0), np.int64))
        days, codes = np.unique((ratings.times // DAY).astype(np.int64), return_inverse=True)
        keys, rows = np.unique(ratings.users * len(days) + codes, return_inverse=True)
        owners, codes = np.divmod(keys, len(days))
        dated = [sparse.eye_array(n, format="csr") for n in (len(days), len(keys))]
        blocks.append(Block.of([dated[0][codes], dated[1]], rows, np.zeros_like(rows)))
        return cls(ratings, blocks, np.array([owners, days[codes]]))


@dataclass(frozen=True)
class Draws:
    """Every draw's factors, one under another, and each block's mean bias."""

    users: np.ndarray
    items: np.ndarray
    biases: list[np.ndarray]
    loss: float


class Chain:
    def __init__(self, design: Design, settings: "BayesianFm", rng: np.random.Generator) -> None:
        self._ratings, self._settings, self._rng = design.ratings, settings, rng
        self._sides = [
            Side(block, settings.factors * (number < 2), settings.prior, rng)
            for number, block in enumerate(design.blocks)
        ]
        self._errors = design.ratings.values.copy()
        for own, other in zip(*(side.sums[:-1] for side in self._sides[:2]), strict=True):
            self._errors -= own[design.ratings.users] * other[design.ratings.items]
        self._steadiness = np.ones(design.ratings.n_users)

    def draws(self) -> Draws:
        users, items, *days = self._sides
        kept = []
        for _ in range(self._settings.sweeps):
            precisions = self._precisions()
            users.resample(items.sums[:-1], self._errors, precisions)
            items.resample(users.sums[:-1], self._errors, precisions)
            for side in days:
                side.resample(np.empty((0, 1), np.float32), self._errors, precisions)
            kept.append([side.sums.copy() for side in self._sides])
        by_side = [np.array(sums) for sums in zip(*kept, strict=True)]
        of_users, of_items = (np.concatenate(sums[:, :-1]) for sums in by_side[:2])
        biases = [sums[:, -1].mean(axis=0) for sums in by_side]
        return Draws(of_users / len(kept), of_items, biases, float(np.mean(self._errors**2)))

    def _precisions(self) -> np.ndarray:
        """Each rating's: a common one, times its user's steadiness."""
        users, pooling = self._ratings.users, self._settings.noise_pooling
        squares = np.bincount(users, self._errors**2, len(self._steadiness))
        counts = np.diff(self._sides[0].block.offsets)
        common = self._rng.gamma((1 + len(users)) / 2, 2 / (1 + self._steadiness @ squares))
        self._steadiness = self._rng.gamma((pooling + counts) / 2, 2 / (pooling + common * squares))
        return (common * self._steadiness).astype(np.float32).repeat(counts)


class Posterior:
    """The mean of the draws' matrices of users by items, held at a low rank."""

    def __init__(self, design: Design, rank: int) -> None:
        self._design, self._rank, self._epochs, self._weight = design, rank, 0, 0.0
        sizes = [block.features.shape[0] for block in design.blocks]
        self._users, self._items = (np.empty((0, size), np.float32) for size in sizes[:2])
        self._biases = [np.zeros(size, np.float32) for size in sizes]

    def with_draws(self, chains: list[Draws]) -> Estimate:
        self._epochs += 1
        self._weight += (weight := min(self._epochs, _SETTLED_EPOCH) ** 2)
        share = weight / self._weight
        users = [(1 - share) * self._users, *(share / len(chains) * each.users for each in chains)]
        items = [self._items, *(each.items for each in chains)]
        self._users, self._items = _reduced(np.vstack(users), np.vstack(items), self._rank)
        for block, mean in enumerate(self._biases):
            mean += share * (np.mean([each.biases[block] for each in chains], axis=0) - mean)
        usual, moods = self._moods()
        biases = Biases(self._biases[0] + usual, self._biases[1])
        loss = float(np.mean([draws.loss for draws in chains]))
        return Estimate(biased(self._users.T, self._items.T, biases), loss, moods)

    def _moods(self) -> tuple[np.ndarray | float, Moods | None]:
        """Each user's mean shift over their ratings, and how far each of their days is from it."""
        if len(self._biases) < 3:
            return 0, None
        (owners, days), n_users = self._design.visits, self._design.ratings.n_users
        counts, shifts = np.diff(self._design.blocks[2].offsets), self._biases[2]
        totals = np.bincount(owners, counts * shifts, n_users) + counts @ shifts / counts.sum()
        usual = totals / (np.bincount(owners, counts, n_users) + 1)
        cells = (shifts - usual[owners]).astype(np.float32), (owners, days - days.min())
        return usual, Moods(int(days.min()), sparse.csr_array(cells, (n_users, np.ptp(days) + 1)))


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(matrix.sum(axis=1).clip(1) ** -0.5) @ matrix


def _reduced(left: np.ndarray, right: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices of `rank` rows at most, whose `left.T @ right` is nearest to that of these."""
    squares, basis = np.linalg.eigh((right @ right.T).astype(np.float64))
    kept = squares > 1e-6 * squares[-1]
    roots, basis = np.sqrt(squares[kept]), basis[:, kept]
    core = (basis * roots).T @ (left @ left.T) @ (basis * roots)
    strongest = np.linalg.eigh(core)[1][:, -rank:]
    to_left, to_right = ((basis * roots**power @ strongest).astype(np.float32) for power in (1, -1))
    return to_left.T @ left, to_right.T @ right
