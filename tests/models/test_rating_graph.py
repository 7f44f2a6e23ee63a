import numpy as np
import pytest
import torch
from torch_geometric.data import HeteroData

import pipeline
from benchmarks.geometric_layers import GATConv, HeteroConv
from pipeline.models.neural.rating_attention import RatingAttention, RatingGraph
from pipeline.models.neural.rating_graph import RatingNetwork
from pipeline.models.rating.gat import GatRating
from tests.logs import rating_log
from tests.models.test_neural import DEVICES, assert_same_with_gradients, coded


class WeighedByRating(GATConv):
    def forward(self, x, edge_index, edge_attr):
        self.factors = torch.cat([torch.ones_like(edge_attr), edge_attr], dim=1)
        return super().forward(x, edge_index, edge_attr)

    def message(self, x_j, alpha):
        return x_j * (alpha * self.factors)[..., None]


def test_attention_equals_torch_geometrics_on_the_edges_that_are_shown():
    torch.manual_seed(0)
    ratings = coded(rating_log(users=12, items=18, length=5)).rated
    graph, ours = RatingGraph(ratings, ratings.n_items), RatingAttention(4, heads=2)
    nodes, shown = torch.randn(sum(graph.sizes), 4, requires_grad=True), torch.rand(60) < 0.6

    data, layers = HeteroData(), {}
    data["user"].x, data["item"].x = nodes.split(graph.sizes)
    edges = torch.tensor(np.array([ratings.users, ratings.items]))[:, shown]
    for kind, own, ends in [
        (("user", "rated", "item"), ours.to_items, edges),
        (("item", "rated_by", "user"), ours.to_users, edges.flip(0)),
    ]:
        data[kind].edge_index, data[kind].edge_attr = (
            ends,
            torch.tensor(ratings.values)[shown, None],
        )
        layers[kind] = WeighedByRating((4, 4), 4, 2, edge_dim=1, add_self_loops=False, bias=False)
        for name, weights in [*own.named_children(), *own.named_parameters(recurse=False)]:
            setattr(layers[kind], name, weights)
    theirs = HeteroConv(layers)(data.x_dict, data.edge_index_dict, data.edge_attr_dict)
    assert_same_with_gradients(
        ours(graph, nodes, graph.values, shown.float()[graph.numbers]),
        torch.cat([theirs["user"], theirs["item"]]),
        [nodes, *ours.parameters()],
    )


def test_a_steps_own_ratings_do_not_reach_its_predictions():
    torch.manual_seed(0)
    network, asked = (
        RatingNetwork(coded(rating_log()), GatRating()).eval(),
        torch.arange(0, 3600, 9),
    )
    before, is_asked = network.predicted(asked), torch.isin(network.graph.numbers, asked)
    network.graph.values[is_asked] += 3
    assert torch.equal(network.predicted(asked), before)
    network.graph.values[~is_asked] += 3
    assert (network.predicted(asked) != before).all()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("decoder", ["mlp", "cosine"])
def test_both_decoders_learn_tastes_with_no_metadata(decoder, device):
    log = rating_log()
    settings = {"epochs": 50, "batches_per_epoch": 4, "learning_rate": 0.02, "threads": 1}
    model = pipeline.fit(
        log[log.index % 7 > 0], "gat-rating", decoder=decoder, device=device, **settings
    )
    assert (model.predict(log[::7])["rating"] - log["rating"][::7]).std() < 0.5
