# The Movies Dataset's small ratings, split at random, with no metadata.
# Put ratings_small.csv in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.rating movies-dataset` does so.
name: movies-dataset

task: rate

data:
  events: data/ratings_small.csv
  columns: {user: userId, item: movieId, rating: rating, time: timestamp}
  ties: file-order

validation: {}

split: {kind: random, test_share: 0.2, validation_share: 0.1}

training:
  seed: 0
  threads: 1
  device: cpu
  patience: 8

evaluation:
  k: [10]
  negatives: 0
  seed: 0

tune: {}

variants:
  bayesian-fm: {model: bayesian-fm, settings: {chains: 6, sweeps: 8, epochs: 16, rank: 128}}
  gat-rating: {model: gat-rating}
  item-mean: {model: item-mean}
  svd: {model: surprise, settings: {algorithm: svd}}
  svd-tuned:
    model: surprise
    trials: 4
    search:
      options:
        choices:
          - {n_epochs: 40, lr_all: 0.01, reg_all: 0.1}
          - {n_epochs: 80, lr_all: 0.01, reg_all: 0.12}
          - {n_epochs: 60, reg_all: 0.08, init_std_dev: 0.02}
          - {n_epochs: 40, lr_all: 0.01, reg_all: 0.08, init_std_dev: 0.02}
  svdpp: {model: surprise, settings: {algorithm: svd++, options: {cache_ratings: true}}}

blend: {}

gate:
  metric: rmse
