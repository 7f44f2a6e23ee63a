# Gowalla, with LightGCN's split.
# Put train.txt and test.txt in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.ranking gowalla` does so.
name: gowalla

task: rank

data:
  events: data/train.txt
  test_events: data/test.txt
  layout: lists
  columns: {user: user, item: item}
  ties: basket

validation: {}

split: {kind: given}

training:
  seed: 0
  threads: 1
  device: cpu

evaluation:
  k: [20]
  negatives: 99
  seed: 0

tune: {}

variants:
  gf-cf:
    model: gf-cf
    settings: {factors: 512, item_damping: 0.4}
  item-knn:
    model: item-knn

blend: {retrievers: [gf-cf, item-knn]}

gate:
  metric: recall_at_20
