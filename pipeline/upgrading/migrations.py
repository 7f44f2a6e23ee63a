"""The migration to each format version. docs/upgrading.md says how to add one.

A migration that was interrupted runs again on the files that it had already replaced, so it must
be idempotent, and must write a moved value's destination before it edits the source.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pipeline.data.sources.environment import ENVIRONMENT_FILE, replace_urls
from pipeline.errors import RecmillError
from pipeline.release import local_state, probe, sync
from pipeline.upgrading.project_files import ProjectFiles
from pipeline.upgrading.yaml_editor import YamlEditor


def migrate_to_2(files: ProjectFiles) -> None:
    with files.edit_yaml("bentofile.yaml") as bentofile:
        _set_base_image(bentofile, "3.15")
    with files.edit_yaml("dvc.yaml") as dvc:
        _add_code_dependency(dvc, "package", "rules")
    _move_source_urls(files)
    _record_hold(files)


MIGRATIONS: dict[int, Callable[[ProjectFiles], None]] = {2: migrate_to_2}


def _set_base_image(bentofile: YamlEditor, python_version: str) -> None:
    if bentofile.get(("docker", "base_image")):
        return
    # BentoML would silently ignore these options beside `base_image`.
    compatible_values = {"python_version": python_version, "distro": "debian", "cuda_version": None}
    for option, compatible_value in compatible_values.items():
        value = bentofile.get(("docker", option))
        if value is not None and str(value) != compatible_value:
            raise bentofile.make_conflict_error(
                ("docker", option),
                f"is {value}, which the new docker.base_image would override; remove it, or set "
                f"docker.base_image to an image with Python {python_version}",
            )
    bentofile.set(("docker", "base_image"), f"python:{python_version}-slim")


def _move_source_urls(files: ProjectFiles) -> None:
    """A URL may contain a token, and git tracks params.yaml."""
    with files.edit_yaml("params.yaml") as params:
        sources = params.get(("source",))
        locations = {
            name: location
            for name in (sources if isinstance(sources, dict) else ())
            if isinstance(location := params.get(("source", str(name), "location")), str)
        }
        references, variables = replace_urls(locations, Path())
        for variable, url in variables.items():
            files.add_line(".gitignore", "/.recmill")
            files.add_line(
                ENVIRONMENT_FILE,
                f"{variable}={json.dumps(url, ensure_ascii=False)}",
                f"moved a source's URL here as {variable}, which other clones must set too; "
                "replace any token in it that git's history has",
                mode=0o600,
            )
        for name, reference in references.items():
            params.set(("source", name, "location"), reference)


def _record_hold(files: ProjectFiles) -> None:
    """Format 1 records a hold only in the registry, so the hold would be lost with it."""
    # The next run reports a missing or damaged database.
    with suppress(RecmillError):
        if (receipt := local_state.read_receipt()).get("store") == sync.OWN_REGISTRY_ID:
            name = receipt["name"]
            moves = probe.read_from_database(Path(), name).list_tags(local_state.MOVE_PREFIX)
            if moves and (move := json.loads(moves[-1]))["holds"]:
                text = json.dumps({"name": name, "move": move})
                files.write(
                    local_state.HOLD, text, f"recorded the hold on version {move['version']}"
                )


def _add_code_dependency(dvc: YamlEditor, stage: str, key: str) -> None:
    """Make `stage` depend on `key` of artifacts/code.yaml, unless the user removed the stage."""
    if dvc.get(("stages", stage)) is None:
        return
    path, code_file = ("stages", stage, "params"), "artifacts/code.yaml"
    entries = dvc.get(path)
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        if isinstance(entry, dict) and code_file in entry:
            if entry[code_file]:  # Without keys, the stage depends on the whole file.
                dvc.add_item((*path, index, code_file), key)
            return
    dvc.add_item(path, {code_file: [key]})
