# Genre correlation, item-kNN and ALS side by side on MovieLens 1M.
# Put its ratings and movies.dat in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.rating ml-1m-ratings` does so.
name: ml-1m-ratings

task: rate

data:
  events: data/ratings-no-timestamps.csv
  columns: {user: userId, item: movieId, rating: rating}
  items: {path: data/movies.dat, names: [item, title, genres], id: item, title: title, categories: [genres]}
  ties: file-order

validation: {}

split: {kind: random, test_share: 0.2, validation_share: 0.1}

training:
  seed: 0
  threads: 1
  device: cpu

evaluation:
  k: [10]
  negatives: 0
  seed: 0

tune: {}

variants:
  genre: {model: genre-rating, trials: 8}
  item-knn: {model: item-knn-rating, trials: 8}
  als: {model: als-rating, trials: 8}
  item-mean: {model: item-mean}

blend: {}

gate:
  metric: rmse
