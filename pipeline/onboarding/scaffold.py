"""A new project's folder, made from this project's own files."""

import re
import shutil
import unicodedata
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from pipeline import dvc_guard, project
from pipeline.data.sources.settings import FOLDER
from pipeline.errors import RecmillError
from pipeline.imports import PACKAGE
from pipeline.models.registry import BLEND
from pipeline.onboarding.habits import Finding
from pipeline.onboarding.request import Request
from pipeline.onboarding.shape import SAMPLE
from pipeline.onboarding.survey import Survey
from pipeline.onboarding.temporary import make_temporary_directory
from pipeline.onboarding.variants import choose_variants
from pipeline.params import Params, assign, dumped, loaded, put
from pipeline.serving_files import BLOCKED, ensure_block_list

# A clone has them at its root. A wheel has them in a folder of their own, by pyproject.toml.
TEMPLATE = PACKAGE.parent / ("" if (PACKAGE.parent / "dvc.yaml").exists() else "recmill_template")

_COPIED = ("dvc.yaml", "bentofile.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore")
_OURS = (project.PARAMS, "dvc.yaml", "bentofile.yaml", "data.dvc", ".dvc", ".dvcignore", FOLDER)
# DVC would empty these of a user's files, and git would no longer see them.
_ALSO_TAKEN = ("dvc.lock", project.ARTIFACTS, project.REPORTS, project.STATE)
_LINE_WIDTH = 80


def template_params() -> Any:
    return loaded(TEMPLATE / project.PARAMS)


def write_template(folder: Path) -> None:
    """Everything but `params.yaml`. An existing `.gitignore` is added to."""
    (folder / ".dvc").mkdir(parents=True)
    for name in _COPIED:
        shutil.copyfile(TEMPLATE / name, folder / name)
    ensure_block_list(folder)
    (folder / project.FORMAT_FILE).write_text(f"{project.FORMAT_VERSION}\n")
    (folder / "data.dvc").write_text(f"outs:\n- path: {project.DATA}\n  hash: md5\n")
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + (TEMPLATE / ".gitignore").read_text())


def create_project(
    folder: Path, request: Request, split_kind: str | None, models: list[str] | None
) -> list[Finding]:
    """Nothing is left behind unless the data can be read and the settings are valid."""
    folder = folder.resolve()
    for name in (*_OURS, *_ALSO_TAKEN):
        if (folder / name).exists():
            raise RecmillError(f"{folder / name} exists, and init overwrites nothing")
    with make_temporary_directory(folder) as temporary_directory, chdir(temporary_directory):
        document, findings = _settings(folder, request, split_kind, models)
        _drop_blend_of_replaced_variants(document, request.assignments)
        Params.parse(document)
        # Every file is written here first, so that a full disk leaves no partial project.
        (staging_directory := Path("project")).mkdir()
        if (folder / ".gitignore").exists():
            shutil.copy(folder / ".gitignore", staging_directory)
        write_template(staging_directory)
        if (folder / BLOCKED).exists():
            (staging_directory / BLOCKED).unlink()
        text = _written(document) if request.locations else dumped(document)
        (staging_directory / project.PARAMS).write_text(text, encoding="utf-8")
        if FOLDER.exists():
            (folder / project.DATA).mkdir(exist_ok=True)
            FOLDER.rename(folder / FOLDER)
        for path in list(staging_directory.iterdir()):
            shutil.move(path, (folder / path.name).resolve())
    with chdir(folder):
        dvc_guard.suit_git()
    return findings


def _settings(
    folder: Path, request: Request, split_kind: str | None, models: list[str] | None
) -> tuple[Any, list[Finding]]:
    document = template_params()
    ascii_name = unicodedata.normalize("NFKD", folder.name).encode("ascii", "ignore").decode()
    document["name"] = re.sub(r"[^a-z0-9]+", "-", ascii_name.lower())[:50].strip("-") or "recmill"
    if "events" not in request.locations:
        if replace(request, assignments=[]) != Request({}):
            raise RecmillError("options that describe data need `--data`")
        assign(document, request.assignments)
        rates = document["task"] == "rate"
        document["split"]["kind"] = split_kind or ("random" if rates else document["split"]["kind"])
        if rates:
            for key, value in choose_variants(
                SAMPLE, "rate", models, False, False
            ).settings.items():
                put(document, key, _compact(value, key.count(".")))
        elif names := [name for name in models or () if name != BLEND]:
            document["variants"] = {n: document["variants"].get(n, {"model": n}) for n in names}
            document[BLEND] = {"retrievers": names} if BLEND in (models or ()) else {}
        assign(document, request.assignments)
        return document, [Finding("source", "the sample, which `recmill run` fetches", {})]

    survey = Survey(request, document)
    survey.complete(split_kind, models)
    # A source inside the project moves with it.
    places = [(source, "location") for source in document["source"].values()]
    if availability := document.get("serving", {}).get("availability"):
        places.append((availability, "path"))
    for settings, key in places:
        if Path(settings[key]).is_relative_to(folder):
            settings[key] = str(Path(settings[key]).relative_to(folder))
    return document, survey.findings


def _drop_blend_of_replaced_variants(document: Any, assignments: list[str]) -> None:
    keys = {assignment.partition("=")[0] for assignment in assignments}
    if "variants" in keys and not any(key.startswith(BLEND) for key in keys):
        document[BLEND] = {}


def _written(document: Any) -> str:
    """Section by section, with a blank line between, and with short lists and maps on one line."""
    heading = (TEMPLATE / project.PARAMS).read_text(encoding="utf-8").partition("\n")[0]
    sections = (dumped({key: _compact(value, 0)}).rstrip() for key, value in document.items())
    return heading + "\n" + "\n\n".join(sections) + "\n"


def _compact(value: Any, depth: int) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) not in (dict, list):
        return value  # What came from the template keeps its comments and layout.
    node: Any = CommentedSeq(_compact(each, depth + 1) for each in value)
    if isinstance(value, dict):
        node = CommentedMap((key, _compact(each, depth + 1)) for key, each in value.items())
    if depth and (isinstance(value, list) or len(str(value)) < _LINE_WIDTH):
        node.fa.set_flow_style()
    return node
