"""A project's withheld ids as a JSON file, for a model that is served away from the project."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.answering.withheld import Withheld, Withholding
from pipeline.files import read_json
from pipeline.serving_files import RULES_SNAPSHOT

# By key of the `serving` section: the fields of its `Withheld`.
Snapshot = dict[str, dict[str, Any]]


def make_snapshot(settings: Withholding, catalog: pd.Index) -> Snapshot:
    """Only ids are copied, since the availability file may have confidential columns."""
    snapshot = {}
    for path, read in settings.readers().items():
        rule = read(catalog)
        key = "blocked" if path == settings.blocked else "availability"
        snapshot[key] = {"ids": sorted(rule.ids), "all_but": rule.all_but}
    return snapshot


class SnapshotWithholding(Withholding):
    """Also applies the snapshot's rules, except those whose key is set explicitly."""

    def readers(self, root: Path = Path()) -> dict[Path, Callable[[pd.Index], Withheld]]:
        path = root / RULES_SNAPSHOT
        return super().readers(root) | {path: partial(self._read_snapshot, path)}

    def _read_snapshot(self, path: Path, catalog: pd.Index) -> Withheld:
        rules = [rule for key, rule in read_json(path).items() if key not in self.model_fields_set]
        withheld_ids = frozenset[str]().union(*(r["ids"] for r in rules if not r["all_but"]))
        if allowed_ids := [frozenset(rule["ids"]) for rule in rules if rule["all_but"]]:
            return Withheld(frozenset.intersection(*allowed_ids) - withheld_ids, all_but=True)
        return Withheld(withheld_ids)
