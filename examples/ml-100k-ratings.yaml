# Every rating model on MovieLens 100K's u1 split.
# Put u1.base, u1.test, u.item and u.user in data/, copy this over params.yaml and `recmill run`.
# `python -m benchmarks.rating ml-100k-ratings` does so.
name: ml-100k-ratings

task: rate

data:
  events: data/u1.base
  test_events: data/u1.test
  names: [user, item, rating, time]
  columns: {user: user, item: item, rating: rating, time: time}
  items:
    path: data/u.item
    names: [item, title, released, video, url, unknown, Action, Adventure, Animation, Children, Comedy, Crime, Documentary, Drama, Fantasy, Film-Noir, Horror, Musical, Mystery, Romance, Sci-Fi, Thriller, War, Western]
    id: item
    title: title
    categories: [released]
    flags:
      genres: [Action, Adventure, Animation, Children, Comedy, Crime, Documentary, Drama, Fantasy, Film-Noir, Horror, Musical, Mystery, Romance, Sci-Fi, Thriller, War, Western]
  users:
    path: data/u.user
    names: [user, age, gender, occupation, zip]
    id: user
    categories: [gender, occupation]
    numbers: [age]
  ties: file-order

validation: {}

split: {kind: given, validation_share: 0.1}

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
  bayesian-fm-undated: {model: bayesian-fm, settings: {chains: 6, sweeps: 8, epochs: 16, rank: 128, time: false}}
  gat-cosine: {model: gat-rating, settings: {decoder: cosine, learning_rate: 0.01}}
  mf: {model: mf-rating, trials: 12}
  als: {model: als-rating, trials: 12}
  item-knn: {model: item-knn-rating, trials: 12}
  user-knn: {model: user-knn-rating, trials: 12}
  genre: {model: genre-rating, trials: 12}
  naive-bayes: {model: naive-bayes-rating, trials: 6}
  linear: {model: linear}
  svr: {model: svr}
  mlp: {model: mlp}
  biases: {model: biases, trials: 12}
  item-mean: {model: item-mean}
  global-mean: {model: global-mean}
  random: {model: random}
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
