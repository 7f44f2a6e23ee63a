# What each context field does for the factorization machines on Spotify's listening sessions.
# Put mini-spotify-data.csv in data/, copy this over params.yaml and `recmill run`.
name: spotify-context

task: rank

data:
  events: data/mini-spotify-data.csv
  columns: {user: user_id, item: song_id}
  rows_in_order: true
  ties: basket
  outcomes: {skipped: {}}
  context: [previous_event.skipped]

validation: {}

split:
  kind: leave-one-out

training:
  threads: 1
  device: cpu
  repeats: true

evaluation:
  k: [10]
  negatives: 99
  seed: 0

# The settings are the best of four on validation, for fm with the previous item.
tune: {}

variants:
  fm-gat-all:
    model: fm-gat
    settings: {context: [previous_item, previous_item_2, previous_event.skipped, play_count], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-none:
    model: fm-gcn
    settings: {context: [], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-item:
    model: fm-gcn
    settings: {context: [previous_item], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-two-items:
    model: fm-gcn
    settings: {context: [previous_item, previous_item_2], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-skipped:
    model: fm-gcn
    settings: {context: [previous_item, previous_event.skipped], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-count:
    model: fm-gcn
    settings: {context: [previous_item, play_count], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-gcn-all:
    model: fm-gcn
    settings: {context: [previous_item, previous_item_2, previous_event.skipped, play_count], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-none:
    model: fm
    settings: {context: [], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-item:
    model: fm
    settings: {context: [previous_item], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-two-items:
    model: fm
    settings: {context: [previous_item, previous_item_2], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-skipped:
    model: fm
    settings: {context: [previous_item, previous_event.skipped], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-count:
    model: fm
    settings: {context: [previous_item, play_count], jitter: 0, learning_rate: 0.03, epochs: 8}
  fm-all:
    model: fm
    settings: {context: [previous_item, previous_item_2, previous_event.skipped, play_count], jitter: 0, learning_rate: 0.03, epochs: 8}
  popularity:
    model: popularity

blend: {}

gate:
  metric: ndcg_at_10
