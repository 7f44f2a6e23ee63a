"""Models that a release saved must load and give the results that the release gave."""

import json
import tarfile

import pytest

import pipeline
from pipeline.models.recipe import Recipe
from tests.released.archives import extract_archive, get_release_name, list_archives
from tests.released.calls import assert_call_matches

# The keys of model.json that describe containers, and not scorers.
CONTAINER_KINDS = {"array", "bytes", "map", "sparse"}
# Every kind that 01aa24f could write. Later kinds belong to later releases' fixtures.
FIRST_RELEASE_KINDS = {
    *("route", "item-scores", "own-items", "item-weights", "odds", "similar-users"),
    *("graph-filter", "vectors", "confidence", "fold-in", "perceptron", "joined-vectors"),
    *("crossed-vectors", "transformer", "genres", "text-space", "text-match", "retrieval"),
    *("ranker", "blended", "scale", "rated", "biases", "moods", "summed", "noise"),
    *("neighbour-means", "expected-level", "refitted"),
}


def list_models():
    for archive_path in list_archives("models"):
        release = get_release_name(archive_path)
        with tarfile.open(archive_path) as archive:
            for name in json.load(archive.extractfile("expected.json")):
                yield pytest.param(release, name, id=f"{release}-{name}")


def find_kinds(node):
    """Yield the kind of each scorer, and part of one, under a node of model.json's `routes`."""
    if isinstance(node, list):
        for child in node:
            yield from find_kinds(child)
    elif isinstance(node, dict) and "array" not in node:
        ((kind, fields),) = node.items()
        yield kind
        yield from find_kinds(list(fields.values()))


each_model = pytest.mark.parametrize(("release", "name"), list(list_models()))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Has each release's models in a subdirectory of its name."""
    output_directory = tmp_path_factory.mktemp("models")
    for archive_path in list_archives("models"):
        extract_archive(archive_path, output_directory / get_release_name(archive_path))
    return output_directory


def read_calls(release_directory, name):
    return json.loads((release_directory / "expected.json").read_text())[name]


def test_fixtures_cover_every_scorer_kind(directory):
    manifests = [json.loads(path.read_text()) for path in directory.glob("01aa24f/*/model.json")]
    kinds = set(find_kinds([manifest["routes"] for manifest in manifests])) - CONTAINER_KINDS
    assert len(FIRST_RELEASE_KINDS) == 29
    assert kinds == FIRST_RELEASE_KINDS


@each_model
def test_load_gives_released_results(directory, release, name):
    model = pipeline.load(directory / release / name)
    for call in read_calls(directory / release, name):
        assert_call_matches(model, call)


@each_model
def test_save_keeps_released_results(directory, release, name, tmp_path):
    """A rollback loads a stored version, and writes it again as the champion."""
    pipeline.load(directory / release / name).save(tmp_path / name)
    model = pipeline.load(tmp_path / name)
    for call in read_calls(directory / release, name):
        assert_call_matches(model, call)


@each_model
def test_recipe_keeps_released_settings(directory, release, name):
    """The gate skips its paired test if the champion's stored settings no longer build."""
    metadata = json.loads((directory / release / name / "model.json").read_text())["about"]
    recipe = Recipe.of(metadata["model"], metadata["settings"])
    assert recipe.settings.keys() >= metadata["settings"].keys()
