# Every setting of the project; docs/settings.md in recmill's repository explains them all.
name: recmill

task: rank  # rank items, or rate them

engine: pandas  # or spark, for a log that has outgrown one machine

source: sample  # MovieLens 100K, which `recmill run` fetches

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
  ties: file-order  # as published results have it; for your own data, use basket

validation:
  max_unusable: 0.01  # the share of rows that may be set aside

split:
  kind: leave-one-out

training:
  seed: 0
  threads: auto
  device: auto
  repeats: false  # may a user be shown an item that they have had?

evaluation:
  k: [5, 10, 20]
  negatives: 99
  liked: 3  # with `task: rate`, the lowest rating that counts as liked
  seed: 0

tune: {}  # `every: 30` tunes once in 30 days, however often the data changes

variants:
  sasrec:
    model: sasrec
  fm-gcn:
    model: fm-gcn
  ease:
    model: ease
    trials: 12
    search:
      l2: {low: 10, high: 5000, log: true}
      recency: {low: 0, high: 1.5}
  item-knn:
    model: item-knn
    trials: 12
  popularity:
    model: popularity  # plain counts, as published; `trials: 6` tunes a half-life

blend:
  retrievers: [sasrec, fm-gcn, ease]

gate:
  metric: ndcg_at_10
  floors: {}
