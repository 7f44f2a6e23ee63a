"""A project with three registered versions, made without running the DAG."""

import json
import shutil
from contextlib import chdir

from benchmarks.scratch import ROOT
from pipeline.models.recipe import Recipe
from pipeline.release import champion, history, registry, store
from pipeline.release.history import GATE, Move
from pipeline.release.registry import Release
from tests.dag.project import Project
from tests.shop import shop

MODELS = ("popularity", "item-knn", "ease")


def create_project(directory):
    directory.mkdir(parents=True)
    (directory / "params.yaml").write_text("name: shop\n")
    shutil.copy(ROOT / "bentofile.yaml", directory)
    with chdir(directory), store.opened("shop") as registry_store:
        for model in MODELS:
            release = Release(
                key=model,
                variant=model,
                recipe=Recipe.of(model, {}),
                data_hash="abc",
                raw_data=None,
                metric="ndcg_at_10",
                score=0.5,
                yardstick="abc",
            )
            version = registry.register(registry_store, shop(model), release)
            champion.crown(registry_store, Move(action="promote", version=version, who=GATE))
    return Project(directory)


def read_moves():
    with store.opened("shop") as registry_store:
        return history.moves(registry_store)


def read_installed_version(project):
    return project.json("artifacts/champion/model.json")["about"]["version"]


def read_latest_bento(project):
    return (project / ".recmill/bentoml/bentos/shop/latest").read_text()


def run_versions(project):
    output = project.run("recmill", "versions", "--json")
    return json.loads(output[output.index("{") :])
