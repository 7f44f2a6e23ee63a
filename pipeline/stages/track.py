"""Logging the variants to MLflow, all at once, since it is slow to load."""

from pipeline.files import digest, read_json
from pipeline.models.recipe import Recipe
from pipeline.release.store import Store
from pipeline.release.tracking import VariantRecord, ensure_run
from pipeline.stages import paths
from pipeline.stages.exchange import contestants, param
from pipeline.training import Training


def track_variants(mlflow: Store) -> None:
    for name in contestants():
        ensure_run(mlflow, _record_of(name))


def _record_of(name: str) -> VariantRecord:
    files, code = paths.VariantPaths(name), read_json(paths.CODE)
    result = read_json(files.result)
    recipe = Recipe.parse(result["recipe"])
    models = [code["models"][part.model] for part in recipe.with_parts]
    version = digest(code["stages"]["train"], *models)
    training = Training.parse(param("training")).model_dump()
    return VariantRecord(name, version, training, read_json(files.tuning)["trials"], result)
