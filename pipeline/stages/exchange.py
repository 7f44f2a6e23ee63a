"""What the stages share: reading settings, writing tables and reporting progress."""

from functools import cache, reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from pipeline.files import replacing
from pipeline.models.registry import BLEND, ON_SPARK
from pipeline.project import PARAMS

if TYPE_CHECKING:
    import pandas as pd


_keys_read: set[tuple[str, ...]] = set()


def param(*keys: str) -> Any:
    """A value from `params.yaml`, which the `check` stage has already passed."""
    _keys_read.add(keys)
    return reduce(getitem, keys, _params())


def contestants() -> list[str]:
    """The variants, and the blend if there is one."""
    return [*param("variants"), *[BLEND] * bool(param(BLEND).get("retrievers"))]


def on_spark(model: str | None = None) -> bool:
    """Whether the tables are Spark's and, given a model, whether Spark fits it too."""
    return param("engine") == "spark" and (model is None or model in ON_SPARK)


def changed_params() -> list[str]:
    """The settings that this stage has read, and that the file no longer holds."""
    now = _params.__wrapped__()
    current = {keys: reduce(lambda at, key: (at or {}).get(key), keys, now) for keys in _keys_read}
    return sorted(".".join(keys) for keys, value in current.items() if value != param(*keys))


def write_table(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as draft:
        table.to_parquet(draft, index=False)


def say(*words: object) -> None:
    print(*words, flush=True)


@cache
def _params() -> Any:
    return {"engine": "pandas", "spark": {}} | YAML(typ="safe").load(PARAMS)
