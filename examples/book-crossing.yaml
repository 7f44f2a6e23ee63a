# Book-Crossing's dense subset, with a tenth of the events for test and a tenth for validation.
# `python -m benchmarks.ranking book-crossing` prepares the files and runs this.
name: book-crossing

task: rank

data:
  events: data/book_history.dat
  columns: {user: user, item: item}
  items: {path: data/books.csv, id: item, title: title, categories: [author, publisher]}
  ties: basket

validation: {}

split: {kind: random}

training:
  seed: 0
  threads: 1
  device: cpu

evaluation:
  k: [5, 10, 50, 100]
  negatives: 99
  seed: 0

tune: {}

variants:
  two-tower:
    model: two-tower
    settings: {factors: 128, epochs: 12, dropout: 0.25, batches_per_epoch: 48}
  als:
    model: als
    settings: {factors: 256, alpha: 30, l2: 130, epochs: 12}
    trials: 12
    search:
      alpha: {low: 10, high: 150, log: true}
      l2: {low: 60, high: 250, log: true}
  gf-cf:
    model: gf-cf
    trials: 8
    settings: {recency: 0}

blend: {retrievers: [two-tower, als, gf-cf], settings: {candidates: 100}}

gate:
  metric: ndcg_at_100
