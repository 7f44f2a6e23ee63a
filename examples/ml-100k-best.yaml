# The strongest models on MovieLens 100K, and their blend.
# Copy this over params.yaml and `recmill run`.
# `python -m benchmarks.ranking ml-100k-best` does so.
name: ml-100k-best

task: rank

source: sample

data:
  events: data/ml-100k/ml-100k.inter
  columns:
    user: user_id:token
    item: item_id:token
    time: timestamp:float
    rating: rating:float
  items:
    path: data/ml-100k/ml-100k.item
    id: item_id:token
    title: movie_title:token_seq
    categories: ["class:token_seq"]
    numbers: ["release_year:token"]
    category_separator: " "
  users:
    path: data/ml-100k/ml-100k.user
    id: user_id:token
    categories: ["gender:token", "occupation:token"]
    numbers: ["age:token"]
  ties: file-order

validation: {}

split: {kind: leave-one-out}

training:
  seed: 0
  threads: 1
  device: cpu
  patience: 6

evaluation:
  k: [10]
  negatives: 99
  seed: 0

tune: {}

variants:
  sasrec:
    model: sasrec
    settings: {blocks: 1, weight_decay: 0.1}
  sasrec-wide:
    model: sasrec
    settings: {factors: 128, dropout: 0.3, learning_rate: 0.003, epochs: 20}
  fm-gcn:
    model: fm-gcn
  ease:
    model: ease
    trials: 12

blend: {retrievers: [sasrec, sasrec-wide, fm-gcn, ease]}

gate:
  metric: ndcg_at_10
