"""What is particular to SASRec, J-NCF, NFM and the machine without a user."""

import numpy as np
import pandas as pd
import pytest
import torch

import pipeline
from pipeline.data.corpus import Corpus
from pipeline.data.descriptions import Metadata
from pipeline.data.interactions import Queries
from pipeline.models.base import Runtime
from pipeline.models.jncf import Jncf
from pipeline.models.neural import sequence
from pipeline.models.neural.batches import Batch
from pipeline.models.neural.crossed import CrossedNetwork
from pipeline.models.neural.fields import Nodes
from pipeline.models.neural.joint import JointNetwork
from pipeline.models.neural.objective import Objective
from pipeline.models.sasrec import SasRec
from tests.logs import DAY, START, events_of, shop_log

QUICK = {"epochs": 6, "factors": 16, "learning_rate": 0.02, "threads": 1}


class Recorder(Objective):
    """Records the scores that a network hands to its objective."""

    def __init__(self, events):
        super().__init__(events, SasRec(recency=0), Runtime(0, 1, "cpu", True), torch.device("cpu"))
        self.item_count = events.n_items

    def __call__(self, batch, queries, items, bias):
        return batch.events.numpy(), (queries @ items.T + bias).detach().numpy()

    def of_pairs(self, batch, score):
        return score(torch.arange(self.item_count).tile(len(batch.events), 1)).detach().numpy()


def record_epoch(network, events, batch_count):
    """Return the events that an epoch predicts, and their scores for every item."""
    recorder = Recorder(events)
    batches = network.make_batches(recorder, batch_count)
    results = [network.compute_loss(recorder, batch) for batch in batches]
    return map(np.concatenate, zip(*results, strict=True))


def coded(log):
    return Corpus.build(events_of(log), Metadata()).interactions


def shaken(network):
    torch.manual_seed(0)
    for weight in network.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return network.eval()


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(sequence, "quick_dtype", lambda _: torch.float32)
    monkeypatch.setattr(sequence, "_ROWS_WITHOUT_GAPS", 0)


def test_sasrec_trains_on_what_it_serves_and_sees_no_later_event_or_other_user(exact):
    log = shop_log(users=8).sample(frac=0.7, random_state=0)
    events = coded(log)
    network = shaken(sequence.SequenceNetwork(events, SasRec(factors=8, length=1024)))
    rows, trained = record_epoch(network, events, 1)
    assert sorted(rows) == np.flatnonzero(events.earlier.lengths).tolist()
    served = network.export().score(Queries(events.users[rows], events.earlier[rows]))
    assert trained == pytest.approx(served, abs=1e-4)


def test_sasrec_foresees_a_basket_from_the_baskets_before_it_alone(exact):
    events = coded(shop_log(users=8).assign(time=lambda log: START + log.index // 3 * DAY))
    network = shaken(sequence.SequenceNetwork(events, SasRec(factors=8, length=5)))
    rows, scores = record_epoch(network, events, 1)
    assert len(set(rows)) == len(rows) == 8 * 9
    by_basket = pd.DataFrame(scores).groupby([events.users[rows], events.steps[rows]])
    assert (by_basket.std() < 1e-6).all(axis=None)


@pytest.mark.parametrize("time_gaps", [True, False])
def test_sasrec_reads_the_time_between_events(time_gaps):
    rows = []
    for user in range(400):
        pause, then = [(60, "dessert"), (30 * DAY, "starter")][user % 2]
        meals = [("starter", 0), ("main", pause), (then, pause + 60)]
        rows += [(user, item, START + time) for item, time in meals[: 2 if user < 2 else 3]]
    log = pd.DataFrame(rows, columns=["user", "item", "time"])
    model = pipeline.fit(log, "sasrec", repeats=True, time_gaps=time_gaps, **QUICK)
    firsts = [model.recommend(user, k=1).ids[0] for user in (0, 1)]
    assert (firsts == ["dessert", "starter"]) == time_gaps
    assert bool(model.contents.histories.details) == time_gaps


def test_sasrec_batches_pair_each_target_with_the_token_before_it(exact):
    events = coded(shop_log(users=30).sample(frac=0.7, random_state=0))
    network = sequence.SequenceNetwork(events, SasRec(factors=8, length=7))
    batches = list(network.make_batches(Recorder(events), 5))
    assert len(batches) == 5
    for batch in batches:
        (items, _, users), sources = batch.inputs
        assert items.flatten()[sources].tolist() == events.earlier[batch.events].last().tolist()
        assert users.flatten()[sources].tolist() == events.users[batch.events].tolist()


def test_nfm_serves_the_scores_that_it_trains(log):
    events, rows = coded(log), np.arange(0, 1800, 97)
    nodes = Nodes(events, {"user": events.users, "previous_item": events.earlier.last()})
    network = shaken(CrossedNetwork([8, 4], nodes, torch.nn.Identity(), 6, 0))
    fields = network._fields(network.table, torch.tensor(rows), None)
    trained = network.loss(Recorder(events), Batch(torch.tensor(rows)), fields, network.table[:120])
    served = network.export().score(Queries(events.users[rows], events.earlier[rows]))
    assert trained == pytest.approx(served, abs=1e-5)


def test_jncf_embeds_rows_and_columns_of_ratings_of_which_a_pairs_last_holds():
    rows = [("a", "x", 1, 2), ("a", "y", 2, 4), ("a", "x", 3, 3), ("b", "x", 1, 2)]
    events = coded(pd.DataFrame(rows, columns=["user", "item", "time", "rating"]))
    network = shaken(JointNetwork(events, Jncf(factors=4)))
    liking = torch.tensor([[3 / 4, 1], [1, 0]])
    unit = torch.nn.functional.normalize
    users = network.towers[0](unit(liking) @ network.table[2:])
    items = network.towers[1](unit(liking.T) @ network.table[:2])
    expected = network.later(users[:, None] + items).detach().numpy()
    served = network.export().score(Queries(np.arange(2), events.histories))
    assert served == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("alpha", [0, 1])
def test_jncf_learns_by_either_loss_alone(log, alpha):
    model = pipeline.fit(log, "jncf", alpha=alpha, **QUICK)
    assert all(int(item[1:]) < 20 for item in model.recommend("u0", k=5).ids)


@pytest.mark.parametrize("columns", [["user", "item", "time"], ["user", "item"]])
def test_a_machine_without_a_user_serves_each_thing_that_a_visitor_names(log, columns):
    model = pipeline.fit(log[columns], "fm", user=False, context=[], batches_per_epoch=8, **QUICK)

    def shelves(history):
        answer = model.recommend(history=history, k=25)
        assert answer.source == "fm"
        return [int(item[1:]) // 20 for item in answer.ids]

    assert set(shelves(["i45"])[:10]) == {2}
    assert set(shelves(["i45", "i105"])) == {2, 5}
