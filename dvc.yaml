# The only definition of the DAG. `dvc repro`, `recmill run` and `recmill flow` all read it.
#
# A stage depends on its code through artifacts/code.yaml, which holds one hash for each stage and
# model, taken over the files that it imports and the versions of the libraries that they use.
# `engine` there stands for the settings `engine` and `spark`, and for files that a URI names.
# `rules` stands for the block list and the stock file.
stages:
  code:
    cmd: python -m pipeline.stages code
    always_changed: true
    outs:
      - artifacts/code.yaml: {cache: false, persist: true}

  check:
    cmd: python -m pipeline.stages check
    deps: [params.yaml]
    params:
      - artifacts/code.yaml: [stages.check, models]
    outs: [artifacts/checked.txt]

  ingest:
    cmd: python -m pipeline.stages ingest
    deps: [artifacts/checked.txt, data]
    params:
      - task
      - data
      - artifacts/code.yaml: [stages.ingest, engine.tables]
    outs:
      - artifacts/events.parquet
      - artifacts/items.parquet
      - artifacts/users.parquet
      - artifacts/given-negatives.parquet
      - artifacts/profile.json
      - reports/set-aside.csv

  # A persistent output keeps this out of the run cache: an export that passed once is stale later.
  validate:
    cmd: python -m pipeline.stages validate
    deps: [artifacts/events.parquet, artifacts/profile.json]
    params:
      - validation
      - artifacts/code.yaml: [stages.validate]
    outs:
      - artifacts/validated.txt
      - reports/validation.html: {cache: false, persist: true}

  split:
    cmd: python -m pipeline.stages split
    deps:
      - artifacts/validated.txt
      - artifacts/events.parquet
      - artifacts/items.parquet
      - artifacts/users.parquet
    params:
      - task
      - split
      - data
      - artifacts/code.yaml: [stages.split]
    outs:
      - artifacts/split/train.parquet
      - artifacts/split/validation.parquet
      - artifacts/split/test.parquet
      - artifacts/split/protocol.json

  negatives:
    cmd: python -m pipeline.stages negatives
    deps:
      - artifacts/split/train.parquet
      - artifacts/split/validation.parquet
      - artifacts/split/test.parquet
      - artifacts/given-negatives.parquet
    params:
      - task
      - evaluation.negatives
      - evaluation.seed
      - training
      - artifacts/code.yaml: [stages.negatives]
    outs: [artifacts/negatives/validation.parquet, artifacts/negatives/test.parquet]

  # The vectors persist, and are found again by a hash of the encoder and the texts.
  embed:
    cmd: python -m pipeline.stages embed
    deps: [artifacts/validated.txt, artifacts/items.parquet, artifacts/users.parquet]
    params:
      - variants
      - training
      - artifacts/code.yaml: [stages.embed]
    outs:
      - artifacts/embedded.txt
      - artifacts/text: {cache: false, persist: true}

  tune:
    foreach: ${variants}
    do:
      cmd: python -m pipeline.stages tune ${key}
      deps:
        - artifacts/items.parquet
        - artifacts/users.parquet
        - artifacts/embedded.txt
        - artifacts/split/train.parquet
        - artifacts/split/validation.parquet
        - artifacts/negatives/validation.parquet
      params:
        - variants.${key}
        - tune
        - split
        - data.ties
        - training
        - gate.metric
        - artifacts/code.yaml: [stages.tune, "models.${item.model}"]
      outs:
        - artifacts/variants/${key}/tuning.json
        - artifacts/variants/${key}/first-fit

  train:
    foreach: ${variants}
    do:
      cmd: python -m pipeline.stages train ${key}
      deps:
        - artifacts/variants/${key}/tuning.json
        - artifacts/items.parquet
        - artifacts/users.parquet
        - artifacts/embedded.txt
        - artifacts/split/train.parquet
        - artifacts/split/validation.parquet
      params:
        - training
        - artifacts/code.yaml: [stages.train, engine.models, "models.${item.model}"]
      outs:
        - artifacts/variants/${key}/model

  evaluate:
    foreach: ${variants}
    do:
      cmd: python -m pipeline.stages evaluate ${key}
      deps:
        - artifacts/variants/${key}/tuning.json
        - artifacts/variants/${key}/model
        - artifacts/items.parquet
        - artifacts/users.parquet
        - artifacts/split
        - artifacts/negatives/test.parquet
      params:
        - task
        - training
        - evaluation
        - gate.metric
        - artifacts/code.yaml: [stages.evaluate, "models.${item.model}"]  # for k-fold
      outs:
        - artifacts/variants/${key}/result.json
        - artifacts/variants/${key}/per-user.parquet
      metrics:
        - reports/variants/${key}/metrics.json
      plots:
        - reports/variants/${key}/curve.csv: {x: epoch, y: validation, title: "${key} by epoch"}
        - reports/variants/${key}/cutoffs.csv: {x: k, title: "${key} by cutoff"}

  blend:
    cmd: python -m pipeline.stages blend
    deps:
      - artifacts/variants
      - artifacts/items.parquet
      - artifacts/users.parquet
      - artifacts/split
      - artifacts/negatives
    params:
      - task
      - blend
      - tune
      - training
      - evaluation
      - gate.metric
      - artifacts/code.yaml: [stages.blend]
    outs: [artifacts/blend]
    metrics: [reports/variants/blend/metrics.json]

  select:
    cmd: python -m pipeline.stages select
    deps: [artifacts/variants, artifacts/blend]
    params:
      - variants
      - artifacts/code.yaml: [stages.select]
    outs: [artifacts/selection.json, reports/leaderboard.json]

  report:
    cmd: python -m pipeline.stages report
    deps: [artifacts/selection.json, artifacts/variants, artifacts/blend]
    params:
      - name
      - training
      - artifacts/code.yaml: [stages.report]
    outs: [reports/report.html]

  # The last two stages act on the registry and the Bento store. A persistent output keeps each out
  # of the run cache. Each has a receipt in .recmill/, which `code` removes if the store lost the work.
  gate:
    cmd: python -m pipeline.stages gate
    deps:
      - artifacts/selection.json
      - artifacts/variants
      - artifacts/blend
      - artifacts/events.parquet
      - artifacts/items.parquet
      - artifacts/users.parquet
      - artifacts/split
      - artifacts/negatives
    params:
      - name
      - task
      - gate
      - training
      - evaluation
      - artifacts/code.yaml: [stages.gate, engine.models, models]
    outs:
      - artifacts/gate: {persist: true}  # its own fits
      - artifacts/champion: {cache: false, persist: true}
      - .recmill/registered.json: {cache: false, persist: true}
      - reports/gate.json: {cache: false}

  package:
    cmd: python -m pipeline.stages package
    deps: [artifacts/champion, .recmill/registered.json, bentofile.yaml, blocked.txt]
    params:
      - artifacts/code.yaml: [stages.package, rules]
    outs:
      - .recmill/bento.json: {cache: false, persist: true}
