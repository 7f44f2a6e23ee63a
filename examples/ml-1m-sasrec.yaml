# SASRec on its authors' copy of MovieLens 1M, which has an order and no times.
# Put ml-1m.txt in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.ranking ml-1m-sasrec` does so.
name: ml-1m-sasrec

task: rank

data:
  events: data/ml-1m.txt
  layout: lists
  columns: {user: user, item: item}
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
    settings:
      factors: 128
      length: 100
      batch_size: 4096
      learning_rate: 0.003
      weight_decay: 0.1
      dropout: 0.1
      average_epochs: 1
      epochs: 12
  sasrec-short:
    model: sasrec
    settings: {factors: 96, blocks: 3, length: 24, batch_size: 4096, weight_decay: 0.1, dropout: 0.1, epochs: 11}
  ease:
    model: ease
    settings: {recency: 1}

blend: {retrievers: [sasrec, sasrec-short, ease]}

gate:
  metric: ndcg_at_10
