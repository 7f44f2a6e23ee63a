# Amazon Beauty (5-core), as S3-Rec's authors prepared it.
# Put Beauty.txt and its attributes in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.ranking beauty` does so.
name: beauty

task: rank

data:
  events: data/Beauty.txt
  layout: lists
  columns: {user: user, item: item}
  items: {path: data/Beauty_item2attributes.json, id: key, categories: [value]}
  rows_in_order: true
  ties: file-order

validation: {}

split: {kind: leave-one-out}

training:
  seed: 0
  threads: 1
  device: cpu

evaluation:
  k: [10]
  negatives: 99
  seed: 0

tune: {}

variants:
  sasrec:
    model: sasrec
    settings: {dropout: 0.4, weight_decay: 0.5, epochs: 10}
  gf-cf:
    model: gf-cf
    settings: {recency: 1}
  item-knn:
    model: item-knn
    settings: {recency: 1}

blend: {retrievers: [sasrec, gf-cf, item-knn]}

gate:
  metric: ndcg_at_10
