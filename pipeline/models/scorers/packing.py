"""A scorer as JSON and named arrays. Only the classes listed here are ever built from a file."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.data.ratings import Scale
from pipeline.errors import RecmillError
from pipeline.models.scorers import (
    base,
    blended,
    candidates,
    content,
    counts,
    estimates,
    linear,
    perceptrons,
    rated,
    refitted,
    sequence,
    vectors,
)

Arrays = dict[str, np.ndarray]

# Saved models hold these names and their fields' names, so neither may change.
KINDS: dict[str, type] = {
    "route": base.Route,
    "item-scores": counts.ItemScores,
    "own-items": counts.OwnItems,
    "item-weights": linear.ItemWeights,
    "odds": linear.Odds,
    "similar-users": linear.SimilarUsers,
    "graph-filter": linear.GraphFilter,
    "vectors": vectors.Vectors,
    "confidence": vectors.Confidence,
    "fold-in": vectors.FoldIn,
    "perceptron": perceptrons.Perceptron,
    "joined-vectors": perceptrons.JoinedVectors,
    "crossed-vectors": perceptrons.CrossedVectors,
    "transformer": sequence.Transformer,
    "genres": content.Genres,
    "text-space": content.TextSpace,
    "text-match": content.TextMatch,
    "retrieval": candidates.Retrieval,
    "ranker": blended.Ranker,
    "blended": blended.Blended,
    "scale": Scale,
    "rated": rated.Rated,
    "biases": rated.Biases,
    "moods": rated.Moods,
    "summed": estimates.Summed,
    "noise": estimates.Noise,
    "neighbour-means": estimates.NeighbourMeans,
    "expected-level": estimates.ExpectedLevel,
    "refitted": refitted.Refitted,
}
_KIND_OF = {cls: kind for kind, cls in KINDS.items()}


def packed(part: Any, path: str, arrays: Arrays) -> Any:
    """The JSON for `part`. Its arrays are added to `arrays`, under names that start with `path`."""

    def holding(kind: str, **members: Any) -> Any:
        return {kind: {name: packed(m, f"{path}.{name}", arrays) for name, m in members.items()}}

    if isinstance(part, np.ndarray):
        arrays[path] = np.ascontiguousarray(part)
        return {"array": path}
    if isinstance(part, bytes):
        return holding("bytes", data=np.frombuffer(part, np.uint8))
    if isinstance(part, sparse.csr_array):
        layout = [part.data, part.indices, part.indptr]
        return holding("sparse", layout=layout, shape=list(map(int, part.shape)))
    if isinstance(part, dict):
        return {"map": {name: packed(m, f"{path}.{name}", arrays) for name, m in part.items()}}
    if isinstance(part, list):
        return [packed(member, f"{path}.{n}", arrays) for n, member in enumerate(part)]
    if isinstance(part, base.Deferred):
        return packed(part.fitted, path, arrays)
    if is_dataclass(part):
        return holding(
            _KIND_OF[type(part)], **{f.name: getattr(part, f.name) for f in fields(part)}
        )
    return part


def unpacked(described: Any, arrays: Arrays) -> Any:
    if isinstance(described, list):
        return [unpacked(member, arrays) for member in described]
    if not isinstance(described, dict):
        return described
    ((kind, content),) = described.items()
    if kind == "array":
        return arrays[content]
    members = {name: unpacked(member, arrays) for name, member in content.items()}
    if kind == "map":
        return members
    if kind == "bytes":
        return members["data"].tobytes()
    if kind == "sparse":
        return sparse.csr_array(tuple(members["layout"]), shape=members["shape"])
    if kind not in KINDS:
        raise RecmillError(f"the model has a part, {kind!r}, that this recmill lacks; upgrade it")
    return KINDS[kind](**members)
