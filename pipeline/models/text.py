"""Zero-shot: the items whose text is nearest to that of a user's history and metadata.

Reimers and Gurevych, "Sentence-BERT", EMNLP 2019, whitened as by Su et al., 2021. Nothing is
trained, so an item needs no events.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from pipeline.data.interactions import Interactions
from pipeline.models.base import Epoch, Need, Runtime
from pipeline.models.encoder import Encoder
from pipeline.models.scorers.content import TextMatch, TextSpace
from pipeline.models.voting import RECENCY, VotingModel

# Directions in which the items hardly vary are not blown up past this share of the mean variance.
_FLOOR = 0.1


class Text(VotingModel):
    encoder: str = Field("sentence-transformers/all-MiniLM-L6-v2", min_length=1)
    whitening: float = Field(0.5, ge=0, le=1)
    neighbors: int = Field(50, ge=1)
    sharpness: float = Field(3, ge=0, le=20)
    mean_weight: float = Field(0.1, gt=0)
    profile: float = Field(0.1, ge=0)

    needs: ClassVar[tuple[Need, ...]] = ("text",)
    search_space: ClassVar[dict[str, Any]] = {
        "whitening": {"low": 0, "high": 1},
        "neighbors": {"low": 5, "high": 200, "log": True},
        "sharpness": {"low": 1, "high": 8},
        "mean_weight": {"low": 0.01, "high": 10, "log": True},
        **RECENCY,
    }

    def train(self, events: Interactions, runtime: Runtime) -> Iterator[Epoch]:
        encoder = Encoder(self.encoder, runtime)
        items = encoder.of(events.about_items)
        described = items[items.any(axis=1)]
        centre = described.mean(axis=0)
        variances, directions = np.linalg.eigh((described - centre).T @ (described - centre))
        variances = variances.clip(0) / max(variances.mean(), 1e-12) + _FLOOR
        space = TextSpace(self.encoder, centre, directions * variances ** (-self.whitening / 2))

        users = np.empty((0, len(centre)), np.float32)
        if self.profile and events.about_users.has_text:
            users = self.profile * space(encoder.of(events.about_users))
        empty = TextMatch(
            recency=self.recency_in(events),
            weights=sparse.csr_array((0, 0), dtype=np.float32),
            space=space,
            item_vectors=items[:0],
            user_vectors=users,
            n_voters=events.n_items,
            neighbors=self.neighbors,
            sharpness=self.sharpness,
            mean_weight=self.mean_weight,
        )
        yield Epoch(empty.extended(items))
