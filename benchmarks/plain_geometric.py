"""`fm-gcn` as one would first write it with PyTorch Geometric, with the same epochs and batches."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812
from torch_geometric.utils import from_scipy_sparse_matrix

from benchmarks.geometric_layers import GCNConv
from pipeline.data.context import PREVIOUS_ITEM
from pipeline.data.interactions import Interactions
from pipeline.models.fm_gcn import GcnFactorizationMachine
from pipeline.models.neural.fields import Nodes
from pipeline.models.scorers.vectors import USER, Vectors


def fit_plainly(events: Interactions, device: str) -> Vectors:
    torch.manual_seed(0)
    settings = GcnFactorizationMachine()
    nodes = Nodes(events, {USER: events.users, PREVIOUS_ITEM: events.earlier.last()})
    edges = from_scipy_sparse_matrix(nodes.graph())[0].to(device)
    has_previous = (nodes.of_events >= 0).all(axis=1)
    rows = torch.tensor(
        np.column_stack([events.items, nodes.of_events])[has_previous], device=device
    )

    table = nn.Parameter(0.01 * torch.randn(nodes.count, settings.factors, device=device))
    bias = nn.Parameter(torch.zeros(events.n_items, device=device))
    layer = GCNConv(settings.factors, settings.factors, cached=True).to(device)
    weights = [table, bias, *layer.parameters()]
    optimizer = torch.optim.AdamW(
        weights, settings.learning_rate, weight_decay=settings.weight_decay
    )
    for _ in range(settings.epochs):
        for batch in rows[torch.randperm(len(rows))].chunk(settings.batches_per_epoch):
            vectors = F.dropout(table + layer(table, edges), settings.dropout)
            scores = vectors[batch[:, 1:]].sum(dim=1) @ vectors[: events.n_items].T + bias
            optimizer.zero_grad()
            F.cross_entropy(scores, batch[:, 0]).backward()
            optimizer.step()
    fitted = (table + layer(table, edges)).numpy(force=True)
    fields = {name: fitted[span] for name, span in nodes.spans.items()}
    return Vectors(fields, fitted[: events.n_items], bias.numpy(force=True))
