# ALS on MovieLens 1M, with the test events and negatives of He et al. (NCF, WWW 2017).
# `python -m benchmarks.ranking ml-1m-ncf` prepares the files and runs this.
name: ml-1m-ncf

task: rank

data:
  events: data/train.csv
  test_events: data/test.csv
  test_negatives: data/ml-1m.test.negative
  columns: {user: user, item: item}
  ties: file-order

validation: {}

split: {kind: given, validation_share: 0.02}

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
  als:
    model: als
    settings: {factors: 192, epochs: 10, l2: 100}
    trials: 16
    search:
      alpha: {low: 2, high: 20, log: true}
      l2: {low: 20, high: 200, log: true}
      l2_scaling: {low: 0, high: 1}

blend: {}

gate:
  metric: sampled_ndcg_at_10
