# The six factorization machines that nnrecommend published for MovieLens 100K, and its baselines.
# Copy this over params.yaml and `recmill run`; `python -m benchmarks.quality` does so for 3 seeds.
name: ml-100k-fm

task: rank

source: sample

data:
  events: data/ml-100k/ml-100k.inter
  columns:
    user: user_id:token
    item: item_id:token
    time: timestamp:float
  ties: file-order

validation: {}

split:
  kind: leave-one-out

training:
  seed: 0
  threads: 1
  device: cpu

evaluation:
  k: [10]
  negatives: 99
  seed: 0

# Every machine gets the same budget, over the same space.
tune: {}

variants:
  fm-gat-previous:
    model: fm-gat
    settings: {context: [previous_item], epochs: 15}
    trials: 4
    search: &space
      weight_decay: {low: 0.2, high: 1.2, log: true}
      dropout: {low: 0.05, high: 0.3}
      recency: {low: 0.3, high: 0.7}
  fm-gcn-previous:
    model: fm-gcn
    settings: {context: [previous_item], epochs: 15}
    trials: 4
    search: *space
  fm-previous:
    model: fm
    settings: {context: [previous_item], epochs: 15}
    trials: 4
    search: *space
  fm-gat:
    model: fm-gat
    settings: {context: [], epochs: 15}
    trials: 4
    search: *space
  fm-gcn:
    model: fm-gcn
    settings: {context: [], epochs: 15}
    trials: 4
    search: *space
  fm:
    model: fm
    settings: {context: [], epochs: 15}
    trials: 4
    search: *space
  ease:
    model: ease
    trials: 20
  item-knn:
    model: item-knn
    trials: 20
  popularity:
    model: popularity

blend: {}

gate:
  metric: ndcg_at_10
