"""Which of this package's files a module uses: to fingerprint them, or to ship only those."""

import ast
import re
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.files import digest
from pipeline.libraries import get_library_versions, is_in_scope
from pipeline.models.registry import MODELS, ON_SPARK

if TYPE_CHECKING:
    from pipeline.models.recipe import Recipe

PACKAGE = Path(__file__).parent

# Every run reads every file, and parsing only these statements is several times as quick.
_IMPORT = re.compile(rb"(?m)^ *(from [\w.]+ import (?:\([^)]*\)|.+)|import [\w.]+)")
_DATA_FILES = {PACKAGE / "serving" / "api.py": list((PACKAGE / "serving" / "page").glob("*"))}


def fingerprint(*modules: str) -> str:
    # A new line in the registry changes no result, so it should rerun nothing.
    files = files_used(*modules) - {PACKAGE / "models" / "registry.py"}
    return digest(*sorted(files, key=str), find_library_versions(*modules))


def find_library_versions(*modules: str) -> dict[str, str | None]:
    """Return the version of each library that the results of `modules` depend on."""
    files = _find_files(modules, lambda path: is_in_scope(_get_relative_path(path), modules))
    return get_library_versions(set().union(*map(_list_top_level_imports, files)))


def model_fingerprint(name: str) -> str:
    places = [forms[name] for forms in (MODELS, ON_SPARK) if name in forms]
    return digest(places, fingerprint(*(place.partition(":")[0] for place in places)))


def recipe_fingerprints(recipe: Recipe) -> list[str]:
    return [model_fingerprint(part.model) for part in recipe.with_parts]


def copy_used(module: str, destination: Path) -> Path:
    """Make in `destination` a copy of the package that is just enough to import `module`."""
    used = files_used(module)
    for path in used | {path.with_name("__init__.py") for path in used if path.suffix == ".py"}:
        copy = destination / path.relative_to(PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return destination / PACKAGE.name


def pinned(packages: list[str]) -> list[str]:
    from importlib.metadata import version

    return [f"{name}=={version(name)}" for name in packages]


def files_used(*modules: str) -> set[Path]:
    """The modules' files and all that they import, lazily or not, `__init__` files aside."""
    files = _find_files(modules, lambda _: True)
    return files.union(*(_DATA_FILES.get(path, ()) for path in files))


def _find_files(modules: Iterable[str], is_included: Callable[[Path], bool]) -> set[Path]:
    files: set[Path] = set()
    pending = set(filter(None, map(_file_of, modules)))
    while pending := set(filter(is_included, pending - files)):
        files |= pending
        pending = set().union(*map(_list_imported_files, pending))
    return files


@cache
def _list_imported_files(path: Path) -> set[Path]:
    names = [name for name in _list_imports(path) if name.startswith(f"{PACKAGE.name}.")]
    return set(filter(None, map(_file_of, names)))


@cache
def _list_top_level_imports(path: Path) -> set[str]:
    return {name.partition(".")[0] for name in _list_imports(path)}


@cache
def _file_of(module: str) -> Path | None:
    path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    return path if path.is_file() else None


@cache
def _get_relative_path(path: Path) -> str:
    return path.relative_to(PACKAGE).as_posix()


@cache
def _list_imports(path: Path) -> list[str]:
    names, statements = [], _IMPORT.findall(path.read_bytes())
    for node in ast.parse(b"\n".join(statements), path).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
