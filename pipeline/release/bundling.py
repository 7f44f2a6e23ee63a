"""Copying this package's modules into an MLflow model, under another package name."""

import re
from pathlib import Path

from pipeline.imports import PACKAGE, copy_used, fingerprint

_PACKAGE_REFERENCE = re.compile(rf"\b{PACKAGE.name}(?=\.\w| import )".encode())


def bundle_package(module: str, destination: Path) -> Path:
    """Copy what `module` imports, and return the copy's directory.

    MLflow puts the copy first on `sys.path`. With a name derived from its code, it shadows neither
    an installed recmill nor the copy in another version.
    """
    name = f"recmill_{fingerprint(module)}"
    package = copy_used(module, destination).rename(destination / name)
    for path in package.rglob("*.py"):
        path.write_bytes(_PACKAGE_REFERENCE.sub(name.encode(), path.read_bytes()))
    return package
