"""What a recommender holds, and its folder of safetensors, Parquet and JSON."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from pipeline.data.context import get_current_clock
from pipeline.data.limits import MAX_TITLE_LENGTH
from pipeline.data.ragged import Ragged
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError
from pipeline.files import read_json, replacing, sha256
from pipeline.models.scorers.base import Route
from pipeline.models.scorers.packing import Arrays, packed, unpacked

FORMAT_VERSION = 1

MANIFEST = "model.json"
_WEIGHTS = "weights.safetensors"
_USERS, ITEMS, _CONTEXT = "users.parquet", "items.parquet", "context.parquet"
_FILES = (_WEIGHTS, _USERS, ITEMS, _CONTEXT)


@dataclass(frozen=True)
class Contents:
    # The first that can answer a query does.
    routes: list[Route]
    # Users from `n_fitted_users` on fell below the minimum counts: only their history is known.
    users: Vocabulary
    n_fitted_users: int
    # Each user's positive items, the others that they have seen, and their next event's context.
    histories: Ragged
    passed: Ragged
    latest: dict[str, np.ndarray]
    items: Vocabulary
    titles: np.ndarray
    # Each item's `category:` and `number:` columns.
    attributes: pd.DataFrame
    context: dict[str, Vocabulary]
    repeats: bool
    about: dict[str, Any]
    # That of the time-derived context fields. Without it, they have no default.
    timezone: str | None = None

    @property
    def own_route(self) -> Route:
        """That of the model itself, and not of a fallback."""
        return next(route for route in self.routes if route.source == self.about["model"])

    def encode_current_clock(self) -> dict[str, int]:
        """Return the code of each time-derived context field at the current time."""
        if self.timezone is None:
            return {}
        return {
            field: int(self.context[field].encode([value])[0])
            for field, value in get_current_clock(self.timezone).items()
            if field in self.context
        }


def write_folder(contents: Contents, folder: Path, dated: float | None = None) -> None:
    """`dated` is the time that its manifest gets, which the service takes for its age."""
    folder = folder.resolve()
    if folder.is_file() or {path.name for path in folder.glob("*")} - {MANIFEST, *_FILES}:
        raise RecmillError(f"{folder} holds something other than a model; choose another folder")
    arrays: Arrays = {}
    routes = packed(contents.routes, "routes", arrays)
    users = {"id": contents.users.ids}
    for name, lists in {"histories": contents.histories, "passed": contents.passed}.items():
        arrays[name], users[name] = lists.pairs()[1].astype(np.int32), lists.lengths
    arrays |= {f"history.{n}": contents.histories.detail(n) for n in contents.histories.details}
    arrays |= {f"latest.{name}": codes for name, codes in contents.latest.items()}
    items = {"id": contents.items.ids, "title": pd.array(contents.titles, dtype="str")}
    context = [(name, value) for name, values in contents.context.items() for value in values.ids]

    with replacing(folder) as draft:
        draft.mkdir()
        safetensors.numpy.save_file(arrays, draft / _WEIGHTS)
        pd.DataFrame(users).to_parquet(draft / _USERS)
        pd.DataFrame(items).join(contents.attributes).to_parquet(draft / ITEMS)
        pd.DataFrame(context, columns=["field", "id"], dtype="str").to_parquet(draft / _CONTEXT)
        manifest = {
            "format_version": FORMAT_VERSION,
            "about": contents.about,
            "repeats": contents.repeats,
            "fitted_users": contents.n_fitted_users,
            "context": list(contents.context),
            "timezone": contents.timezone,
            "routes": routes,
            "sha256": {name: sha256(draft / name) for name in _FILES},
        }
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        os.utime(draft / MANIFEST, None if dated is None else (dated, dated))
        # safetensors makes its file private, which would shut out a service's own account.
        (draft / _WEIGHTS).chmod((draft / MANIFEST).stat().st_mode)


def read_folder(folder: Path) -> Contents:
    manifest = _checked_manifest(folder)
    arrays = safetensors.numpy.load_file(folder / _WEIGHTS)
    users, items, context = (pd.read_parquet(folder / name) for name in (_USERS, ITEMS, _CONTEXT))

    def under(prefix: str) -> Arrays:
        return {
            n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)
        }

    def by_user(name: str, details: Arrays) -> Ragged:
        lengths = users[name].to_numpy()
        return Ragged(arrays[name], lengths.cumsum() - lengths, lengths.cumsum(), details)

    return Contents(
        routes=unpacked(manifest["routes"], arrays),
        users=Vocabulary(users["id"]),
        n_fitted_users=manifest["fitted_users"],
        histories=by_user("histories", under("history.")),
        passed=by_user("passed", {}),
        latest=under("latest."),
        items=Vocabulary(items["id"]),
        # A model may have been saved without the limit on titles.
        titles=items["title"].str[:MAX_TITLE_LENGTH].to_numpy(dtype=object, na_value=None),
        attributes=items.drop(columns=["id", "title"]),
        context={
            name: Vocabulary(context["id"][context["field"] == name])
            for name in manifest["context"]
        },
        repeats=manifest["repeats"],
        about=manifest["about"],
        timezone=manifest.get("timezone"),
    )


def _checked_manifest(folder: Path) -> Any:
    if not (folder / MANIFEST).is_file():
        raise RecmillError(f"{folder} is not a saved model: it has no {MANIFEST}")
    try:
        manifest = read_json(folder / MANIFEST)
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError):
        raise RecmillError(f"{folder / MANIFEST} is truncated or damaged") from None
    if version > FORMAT_VERSION:
        raise RecmillError(
            f"{folder} has model format {version}, and this recmill reads up to "
            f"{FORMAT_VERSION}; upgrade recmill"
        )
    for name in _FILES:
        if not (folder / name).is_file() or sha256(folder / name) != manifest["sha256"][name]:
            raise RecmillError(f"{folder / name} is missing, truncated or damaged")
    return manifest
