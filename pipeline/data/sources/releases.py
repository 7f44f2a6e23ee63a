"""The MovieLens releases that `recmill fetch` downloads, and their checksums."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

from pipeline.data.sources.credentials import resolve_sources
from pipeline.data.sources.settings import Source
from pipeline.errors import RecmillError, unknown
from pipeline.files import PARTIAL

CHECKSUMS = {
    "ml-100k": "sha256:50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m": "sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-latest-small": "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    "ml-10m": "md5:ce571fd55effeba0271552578f2648bd",
    "ml-20m": "sha256:96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "ml-25m": "sha256:8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
    "ml-32m": "md5:d472be332d4daa821edc399621853b57",
}

CREDIT = """\
MovieLens is by GroupLens Research, University of Minnesota:
F. Maxwell Harper and Joseph A. Konstan, "The MovieLens Datasets: History and
Context", ACM TiiS 5(4), 2015. https://grouplens.org/datasets/movielens/
Terms: for research, with that acknowledgement and no claim of endorsement.
No commercial use, and no redistribution of 100K or 1M, without GroupLens' permission.
The README of each other release has its terms."""


def fetch_release(
    name: str, folder: Path, base_url: str, on_progress: Callable[[int, int | None], None]
) -> Path:
    """The release's zip in `folder`. One that is there already is checked, and never replaced."""
    from pipeline.data.sources.download import download

    if name not in CHECKSUMS:
        raise RecmillError(unknown("release", name, CHECKSUMS))
    target = folder / f"{name}.zip"
    if target.exists():
        _verify(target, CHECKSUMS[name], f"{target} is there already, and")
        return target
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as scratch:
        mirror = Source.parse({"location": f"{base_url.rstrip('/')}/{target.name}"}, ("--mirror",))
        source = resolve_sources({"mirror": mirror})["mirror"]
        draft = download(source, Path(scratch), on_progress).path
        _verify(draft, CHECKSUMS[name], "the download was discarded: it")
        return draft.replace(target)


def _verify(path: Path, checksum: str, subject: str) -> None:
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).hexdigest()
    if found != expected:
        raise RecmillError(f"{subject} has the {algorithm} checksum {found}, not {expected}")
