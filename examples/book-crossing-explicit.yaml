# The regressors on Book-Crossing's explicit ratings: a 0 is an event with no rating.
# Put its three files in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.rating book-crossing-explicit` does so.
name: book-crossing-explicit

task: rate

data:
  events: data/BX-Book-Ratings.first-99998.csv
  names: [User-ID, ISBN, Book-Rating]
  columns: {user: User-ID, item: ISBN, rating: Book-Rating}
  unrated: 0
  items:
    path: data/BX-Books.spreadsheet-export.csv
    id: ISBN
    title: title
    categories: [author, publisher]
    numbers: [Year-Of-Publication]
    ignore_prefix: "0*"
  users: {path: data/BX-Users.subset.csv, id: User-ID, numbers: [Age]}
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
  liked: 6

tune: {}

variants:
  linear: {model: linear, trials: 5}
  svr: {model: svr, trials: 5}
  mlp: {model: mlp, trials: 5}
  biases: {model: biases, trials: 8}
  global-mean: {model: global-mean}

blend: {}

gate:
  metric: rmse
