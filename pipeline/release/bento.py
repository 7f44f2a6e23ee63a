"""Building a Bento that holds one model folder and just the code that serves it."""

import logging
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import bentoml
from bentoml.exceptions import BentoMLException
from pyarrow import parquet
from ruamel.yaml import YAML

from pipeline.answering.shortcuts import FEWEST_INDEXED_ITEMS
from pipeline.answering.snapshot import Snapshot
from pipeline.errors import MachineError
from pipeline.files import digest, read_json, write_json
from pipeline.imports import copy_used, fingerprint, pinned
from pipeline.models.recipe import Recipe
from pipeline.project import BENTO, REGISTERED, bento_folder
from pipeline.release import rules, store
from pipeline.saved import ITEMS, MANIFEST
from pipeline.serving_files import BLOCKED, CHAMPION, RULES_SNAPSHOT, SERVICE, ensure_block_list

BENTOFILE = Path("bentofile.yaml")


def package() -> str:
    """Publish the current rules in the registry, and return the tag of the champion's Bento."""
    # While the store is open, this project cannot move the champion.
    with store.open_existing(read_json(REGISTERED)["name"]) as registry_store:
        registered = read_json(REGISTERED)
        ensure_block_list()
        snapshot = rules.take_snapshot(CHAMPION)
        rules.publish_snapshot(registry_store, registered["version"], snapshot)
        return build_champion(registered["name"], registered["version"], snapshot)


def build_champion(name: str, version: str, snapshot: Snapshot) -> str:
    """Return the tag of the champion's Bento with these rules, and build it if it is new."""
    # The block list stays a file, so that a container can mount another over it.
    # It is written from the accepted ids, since the project's file may have been refused.
    blocked = "".join(f"{item_id}\n" for item_id in snapshot["blocked"]["ids"])
    snapshot = {key: rule for key, rule in snapshot.items() if key != "blocked"}
    inputs = digest(CHAMPION / MANIFEST, BENTOFILE, blocked, snapshot, fingerprint(SERVICE))
    tag = f"{name}:v{version}-{inputs[:8]}"
    if not (BENTO.exists() and read_json(BENTO)["tag"] == tag):
        # An interrupted build may already have moved the store's `latest` tag.
        BENTO.unlink(missing_ok=True)
        _build(tag, blocked, snapshot)
        write_json(BENTO, {"tag": tag})
    return tag


def _build(tag: str, blocked: str, snapshot: Snapshot) -> None:
    # The store copies a Bento in file by file, so a killed build may have left a part of one.
    shutil.rmtree(bento_folder(tag), ignore_errors=True)
    # It would warn about every model of over 10 MB.
    logging.getLogger("bentoml").setLevel(logging.ERROR)
    name, version = tag.split(":")
    with tempfile.TemporaryDirectory() as context:
        copy_used(SERVICE, Path(context))
        shutil.copytree(CHAMPION, Path(context, CHAMPION))
        Path(context, BLOCKED).write_text(blocked, encoding="utf-8")
        write_json(Path(context, RULES_SNAPSHOT), snapshot)
        YAML().dump(_build_file(), bentofile := Path(context, BENTOFILE))
        try:
            bentoml.bentos.build_bentofile(
                str(bentofile), name=name, version=version, build_ctx=context
            )
        except BentoMLException as error:
            raise MachineError(f"BentoML cannot build {tag}: {error}") from None


def _build_file() -> Any:
    """The project's, with the rules' snapshot and any packages that only this model needs."""
    about, document = read_json(CHAMPION / MANIFEST)["about"], YAML().load(BENTOFILE)
    extra = Recipe(model=about["model"], settings=about["settings"]).served_with
    if parquet.read_metadata(CHAMPION / ITEMS).num_rows >= FEWEST_INDEXED_ITEMS:
        extra.append("faiss-cpu")
    document.setdefault("python", {}).setdefault("packages", []).extend(pinned(extra))
    # BentoML has no image for this Python, and a rollback does not upgrade the project's files.
    if not (docker := document.setdefault("docker", {})).keys() & {"distro", "python_version"}:
        docker.setdefault("base_image", f"python:{sysconfig.get_python_version()}-slim")
    document.setdefault("include", ["*"]).append(str(RULES_SNAPSHOT))
    return document
