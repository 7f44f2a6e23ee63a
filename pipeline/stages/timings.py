"""How long each model took to fit. Times differ from run to run, so no stage depends on them."""

from pathlib import Path

from pipeline.files import digest, read_json, write_json
from pipeline.stages import paths


def note_seconds(name: str, seconds: float) -> None:
    write_json(_file(name), seconds)


def seconds_of(name: str) -> float | None:
    """None for a model that was fitted elsewhere."""
    return read_json(_file(name)) if _file(name).exists() else None


def _file(name: str) -> Path:
    return paths.TIMINGS / f"{digest(paths.VariantPaths(name).model / 'model.json')}.json"
