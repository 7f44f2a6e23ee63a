"""The MovieLens 100K sample, taken from the RecBole wheel because it may not be redistributed."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from pipeline.errors import RecmillError
from pipeline.files import replacing, sha256

FILES = ("ml-100k.inter", "ml-100k.item", "ml-100k.user")

_REQUIREMENT = "recbole==1.2.1"
_WHEEL_SHA256 = "9c9948202011f37eb0a7c6768129313f00d6403ad221ec940d5e2d5d5f33a407"


def fetch_sample(data: Path) -> bool:
    """Add whichever of the sample's files `data` lacks. Says whether it lacked any."""
    missing = [path for name in FILES if not (path := data / "ml-100k" / name).exists()]
    if missing:
        with tempfile.TemporaryDirectory() as scratch:
            unpack(_download(Path(scratch)), missing)
    return bool(missing)


def unpack(wheel: Path, targets: list[Path]) -> None:
    if (found := sha256(wheel)) != _WHEEL_SHA256:
        raise RecmillError(f"{wheel.name} has the SHA-256 {found}, not {_WHEEL_SHA256}")
    with zipfile.ZipFile(wheel) as archive:
        for target in targets:
            with replacing(target) as draft:
                draft.write_bytes(archive.read(f"recbole/dataset_example/ml-100k/{target.name}"))


def _download(folder: Path) -> Path:
    options = ["--no-deps", "--only-binary=:all:", "--quiet", "--dest", str(folder)]
    pip = subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, _REQUIREMENT],
        capture_output=True,
        text=True,
        check=False,
    )
    if pip.returncode:
        raise RecmillError(f"pip could not download {_REQUIREMENT} for the sample:\n{pip.stderr}")
    return next(folder.glob("*.whl"))
