"""Runs the `ingest` and `validate` stages in this process, in the working directory."""

import json
from pathlib import Path

from pipeline.stages import exchange, ingest, validate


def validate_export(validation=None, **data):
    """Raise RecmillError if the files under data/ fail. `data` overrides that section's keys."""
    data = {
        "events": "data/events",
        "columns": {name: name for name in ("user", "item", "time")},
        "ties": "basket",
    } | data
    params = {"task": "rank", "data": data, "validation": validation or {}}
    Path("params.yaml").write_text(json.dumps(params))
    exchange._params.cache_clear()
    try:
        ingest.run()
        validate.run()
    finally:
        exchange._params.cache_clear()


def write_file(path, content):
    """`content` is text, or a table to write as CSV."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else content.to_csv(index=False)
    Path(path).write_text(text, newline="")
