# Book-Crossing's dense subset, where every test event is of a book that has no training event.
# `python -m benchmarks.ranking book-crossing-new-items` prepares the files and runs this.
name: book-crossing-new-items

task: rank

data:
  events: data/train.csv
  test_events: data/test.csv
  columns: {user: user, item: item}
  items: {path: data/books.csv, id: item, title: title, categories: [author, publisher]}
  ties: basket

validation: {}

split: {kind: given}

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
  text:
    model: text
    trials: 12
    search:
      whitening: {low: 0.3, high: 1}
      neighbors: {low: 20, high: 200, log: true}
      sharpness: {low: 1, high: 5}
      mean_weight: {low: 0.03, high: 1, log: true}

blend: {}

gate:
  metric: recall_at_100
