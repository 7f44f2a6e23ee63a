import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch.nn import functional
from torch_geometric.utils import from_scipy_sparse_matrix

import pipeline
from benchmarks.geometric_layers import GATConv, GCNConv, LGConv
from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata
from pipeline.models.base import Runtime
from pipeline.models.fm import FactorizationMachine
from pipeline.models.neural import devices, losses
from pipeline.models.neural.adamw import AdamW
from pipeline.models.neural.attention import GraphAttention
from pipeline.models.neural.batches import Batch
from pipeline.models.neural.convolution import GraphConvolution
from pipeline.models.neural.devices import pick_device
from pipeline.models.neural.fields import Nodes
from pipeline.models.neural.objective import Objective
from pipeline.models.neural.smoothing import Smoothing
from tests.devices import DEVICES
from tests.logs import events_of, leave_one_out, shop_log, table

QUICK = {"epochs": 5, "batches_per_epoch": 8, "factors": 16, "learning_rate": 0.03, "threads": 1}


def coded(log):
    return Corpus.build(events_of(log), Metadata()).interactions


def objective_of(events, settings, repeats):
    return Objective(events, settings, Runtime(0, 1, "cpu", repeats), torch.device("cpu"))


def nodes_of(log):
    events = coded(log)
    return Nodes(events, {"user": events.users, "previous_item": events.earlier.last()})


def assert_same_with_gradients(ours, theirs, inputs):
    torch.testing.assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(output, inputs, direction) for output in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_graph_links_each_events_user_item_and_context():
    graph = nodes_of(table("a x 1", "a y 2")).graph()
    x, y, user, after_x = range(4)
    links = {(x, user), (y, user), (y, after_x), (user, after_x)}
    assert set(zip(*graph.coords, strict=True)) == links | {link[::-1] for link in links}


@pytest.mark.parametrize("kind", ["gcn", "gat"])
def test_our_layers_equal_those_of_torch_geometric(kind):
    torch.manual_seed(0)
    graph = nodes_of(shop_log(users=20)).graph()
    if kind == "gcn":
        ours, theirs = GraphConvolution(graph, 8), GCNConv(8, 8, bias=False)
    else:
        ours, theirs = GraphAttention(graph, 8, heads=2), GATConv(8, 4, 2, bias=False)
        theirs.att_src, theirs.att_dst = ours.att_src, ours.att_dst
    theirs.lin = ours.lin
    features = torch.randn(graph.shape[0], 8, requires_grad=True)
    expected = features + theirs(features, from_scipy_sparse_matrix(graph)[0])
    assert_same_with_gradients(ours(features), expected, [features, *ours.parameters()])


def test_a_hub_gathers_no_more_however_many_nodes_it_links():
    def gathered(leaves):
        star = sparse.coo_array(np.pad(np.ones((1, leaves)), ((0, leaves), (1, 0))))
        layer = GraphConvolution(star + star.T, 1)
        torch.nn.init.ones_(layer.lin.weight)
        return layer(torch.ones(leaves + 1, 1))[0].item() - 1

    assert [gathered(100), gathered(1000)] == pytest.approx([3, 3], rel=1e-4)


def test_the_chunked_softmax_equals_cross_entropy(monkeypatch):
    monkeypatch.setattr(losses, "quick_dtype", lambda _: torch.float32)
    monkeypatch.setattr(losses, "chunk_height", lambda *_: 256)
    torch.manual_seed(0)
    inputs = [torch.randn(*shape, requires_grad=True) for shape in [(300, 4), (3000, 4), (3000,)]]
    queries, items, bias = inputs
    targets, hidden = torch.randint(3000, (300,)), torch.rand(300, 3000) < 0.3
    ours = losses.softmax(*inputs, targets, lambda rows: hidden[rows].nonzero(as_tuple=True))
    hidden[torch.arange(300), targets] = False
    logits = (queries @ items.T + bias).masked_fill(hidden, -torch.inf)
    expected = functional.cross_entropy(logits, targets, reduction="sum")
    assert_same_with_gradients(ours, expected, inputs)


def test_sampled_losses_on_paper():
    positive, negatives = torch.tensor([np.log(3)]), torch.tensor([[0, -torch.inf]])
    assert losses.pointwise(positive, negatives) == pytest.approx(
        -np.log(3 / 4) - np.log(1 / 2) / 2
    )
    assert losses.bpr(positive, negatives) == pytest.approx(-np.log(3 / 4) / 2)
    assert losses.sampled_softmax(positive, negatives) == pytest.approx(-np.log(3 / 4))


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("sampling", ["uniform", "popularity"])
def test_sampled_softmax_estimates_the_full_one_when_an_item_is_half_the_rows(sampling, repeats):
    log = shop_log(users=30)
    events = coded(pd.concat([log, log.assign(item="hit", user=log["user"] + "x")]))
    torch.manual_seed(0)
    model = torch.randn(len(events), 4), torch.randn(events.n_items, 4), torch.zeros(events.n_items)

    def loss(**settings):
        objective = objective_of(events, FactorizationMachine(**settings), repeats=repeats)
        return objective(Batch(torch.arange(len(events))), *model).item()

    sampled = loss(loss="sampled-softmax", negatives=2000, sampling=sampling)
    assert sampled == pytest.approx(loss(), rel=0.01)


def test_in_batch_negatives_are_corrected_for_their_frequency_and_count_once():
    log = shop_log(users=300)
    events = coded(pd.concat([log, log.assign(item="hit", user=log["user"] + "x")]))
    torch.manual_seed(0)
    queries, items = 0.3 * torch.randn(len(events), 4), torch.randn(events.n_items, 4)

    def mean_loss(loss):
        settings = FactorizationMachine(loss=loss, recency=0)
        objective = objective_of(events, settings, repeats=True)
        bias = torch.zeros(events.n_items)
        batches = objective.sample_events(40)
        assert all(len(set(events.items[rows])) < 0.7 * events.n_items for rows in batches)
        return np.mean([objective(Batch(rows), queries[rows], items, bias) for rows in batches])

    # Uncorrected, with half of the catalogue missing, it would be 0.7 too low. A target's own
    # correction takes off as much as it is likely to be missing.
    own = -np.log(-np.expm1(-len(events) / 40 / 240)) / 2
    assert mean_loss("in-batch") == pytest.approx(mean_loss("softmax") - own, abs=0.05)


def test_lightgcn_is_the_mean_over_runs_of_lgconv(log):
    graph = Nodes(events := coded(log), {"user": events.users}).graph()
    features = torch.randn(graph.shape[0], 4, requires_grad=True)
    layers = [features]
    for _ in range(3):
        layers.append(LGConv()(layers[-1], from_scipy_sparse_matrix(graph)[0]))
    assert_same_with_gradients(Smoothing(graph, 3)(features), sum(layers) / 4, [features])


def test_negatives_are_drawn_afresh(log):
    events = coded(log)
    objective = objective_of(events, FactorizationMachine(loss="bpr"), repeats=False)
    model = torch.ones(9, 1), torch.arange(120.0)[:, None], torch.zeros(120)
    batch = Batch(torch.arange(9))
    assert objective(batch, *model) != objective(batch, *model)


def test_recency_draws_newer_events_more_often(log):
    events = coded(log)

    def draws_by_age(recency):
        objective = objective_of(events, FactorizationMachine(recency=recency), repeats=False)
        drawn = torch.cat([objective.sample_events(1)[0] for _ in range(200)])
        return np.bincount(events.ages()[drawn])

    assert set(draws_by_age(0)) == {150 * 200}
    assert draws_by_age(1)[0] / draws_by_age(1)[3] == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("fm", "pointwise"),
        ("fm", "sampled-softmax"),
        ("fm-gcn", "bpr"),
        ("fm-gat", "softmax"),
        ("lightgcn", "in-batch"),
        ("nfm", "bpr"),
    ],
)
def test_every_loss_learns(log, name, loss, device):
    parts = leave_one_out(log)
    lists = pipeline.fit(parts.train, name, loss=loss, device=device, **QUICK).recommend_all()
    assert len(lists.merge(parts.validation, on=["user", "item"])) > 0.85 * len(parts.validation)


def test_a_user_with_no_negatives_left_still_trains():
    model = pipeline.fit(table("all x", "all y", "one x"), "fm", loss="sampled-softmax", **QUICK)
    assert np.isfinite(model.recommend("one").items[0].score)


def test_the_previous_item_steers_the_list_only_where_it_is_a_field(log):
    def scores(model, history):
        answer = model.recommend("u0", history=history, allow=["i61"])
        return answer.items[0].score

    with_context = pipeline.fit(log, "fm", **QUICK)
    assert scores(with_context, ["i30", "i60"]) > scores(with_context, ["i60", "i30"])
    for model in (
        pipeline.fit(log, "fm", context=[], **QUICK),
        pipeline.fit(log.drop(columns="time"), "fm", **QUICK),
    ):
        assert scores(model, ["i30", "i60"]) == scores(model, ["i60", "i30"])


def test_any_column_can_be_context(tmp_path):
    rows = [(user, *meal) for user in range(30) for meal in [("toast", 8), ("soup", 19)]]
    log = pd.DataFrame(rows, columns=["user", "item", "hour"])
    context = {"context": ["hour"], "trusted_context": ["hour"]}
    pipeline.fit(log, "fm-gcn", repeats=True, **context, **QUICK).save(tmp_path / "model")
    model = pipeline.load(tmp_path / "model")
    assert model.recommend(3, context={"hour": 8}).ids == ["toast", "soup"]
    assert model.recommend(3, context={"hour": "19"}).ids == ["soup", "toast"]
    assert model.recommend(3, context={"hour": 99}).unknown == {"context": ["hour"]}
    with pytest.raises(pipeline.RecmillError, match="did you mean 'hour'"):
        model.recommend(3, context={"hours": 8})


def test_divergence_names_the_model_and_epoch(log):
    with pytest.raises(pipeline.RecmillError, match="fm diverged in epoch 1"):
        pipeline.fit(log, "fm", **QUICK | {"learning_rate": 1e6})


def test_a_fit_leaves_the_callers_torch_as_it_was(log):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first, second = (pipeline.fit(log, "fm", seed=seed, **QUICK).recommend("u0") for seed in (0, 1))
    assert first != second
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(("has_gpu", "expected"), [(True, "cuda"), (False, "cpu")])
def test_pick_device_takes_a_gpu_only_if_there_is_one(has_gpu, expected, monkeypatch):
    monkeypatch.setattr("pipeline.models.devices._has_cuda", lambda: has_gpu)
    assert pick_device("auto").type == expected
    assert pick_device("cpu").type == "cpu"


@pytest.mark.parametrize("loss", ["softmax", "in-batch"])
def test_objective_padded_to_static_shapes_gives_the_same_loss(log, loss, monkeypatch):
    events = coded(log.sample(frac=0.6, random_state=0))
    torch.manual_seed(0)
    shapes = [(54, 4), (events.n_items, 4), (events.n_items,)]
    inputs = [torch.randn(*shape, requires_grad=True) for shape in shapes]
    objective = objective_of(events, FactorizationMachine(loss=loss), repeats=False)
    drawn = objective.sample_events(20)
    monkeypatch.setattr(losses, "quick_dtype", lambda _: torch.float32)
    monkeypatch.setattr(losses, "chunk_height", lambda *_: 16)
    expected = objective(next(objective.make_batches(drawn)), *inputs)

    monkeypatch.setattr(devices, "_REPLAYING_DEVICE_TYPES", {"cpu"})
    monkeypatch.setattr("pipeline.models.neural.objective._MIN_MASK_CAPACITY", 1)
    batch = next(objective.make_batches(drawn))
    assert batch.mask_capacity is not None
    assert_same_with_gradients(objective(batch, *inputs), expected, inputs)


def test_our_optimizer_takes_torchs_steps_and_leaves_a_weight_with_no_gradient():
    ours, theirs = ([torch.ones(3, requires_grad=True) for _ in "ab"] for _ in "12")
    own, usual = AdamW(ours, 0.1, 0.5), torch.optim.AdamW(theirs, 0.1, weight_decay=0.5)
    for step in range(4):
        for weights, optimizer in ((ours, own), (theirs, usual)):
            (sum(weights[: 1 + step % 2]).square() @ torch.arange(3.0)).backward()
            optimizer.step()
        usual.zero_grad()
    assert torch.allclose(torch.stack(ours), torch.stack(theirs))
