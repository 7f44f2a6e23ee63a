# The other models on MovieLens 100K, tuned for the published protocol of 99 negatives.
# Copy this over params.yaml and `recmill run`.
# `python -m benchmarks.ranking ml-100k-classics` does so.
name: ml-100k-classics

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
  patience: 5

evaluation:
  k: [10]
  negatives: 99
  seed: 0

tune: {}

variants:
  jncf:
    model: jncf
    settings: {hidden: [128], epochs: 20}
    trials: 2
    search:
      alpha: {choices: [0.7, 0.3]}
  jncf-pointwise:
    model: jncf
    settings: {hidden: [128], epochs: 20, alpha: 0}
  jncf-pairwise:
    model: jncf
    settings: {hidden: [128], epochs: 20, alpha: 1}
  nfm:
    model: nfm
  fm-gcn-features:
    model: fm-gcn
    settings: {features: true}
  fm-no-user:
    model: fm
    settings: {user: false}
  two-tower:
    model: two-tower
  lightgcn:
    model: lightgcn
  mf:
    model: mf
  als:
    model: als
    trials: 6
  item-knn:
    model: item-knn
    trials: 20
  # These four take no notice of the order, as in the published tables.
  gf-cf:
    model: gf-cf
    settings: {recency: 0}
    trials: 12
  item-knn-no-order:
    model: item-knn
    settings: {recency: 0}
    trials: 20
  user-knn:
    model: user-knn
    settings: {recency: 0}
    trials: 12
  naive-bayes:
    model: naive-bayes
    settings: {recency: 0}
    trials: 12
  genre:
    model: genre
    trials: 12

blend: {}

gate:
  metric: sampled_ndcg_at_10
