"""Fingerprint the code of each stage and model, so that an edit reruns only what uses it."""

from pipeline.data.quoting import quote_text_scalars
from pipeline.deployed import get_rules_fingerprint
from pipeline.files import digest, write_json
from pipeline.imports import fingerprint, model_fingerprint
from pipeline.libraries import get_version
from pipeline.models.registry import MODELS
from pipeline.project import PARAMS
from pipeline.stages import paths
from pipeline.stages.exchange import on_spark
from pipeline.stages.tidy import tidy

STAGES = (
    "check",
    "ingest",
    "validate",
    "split",
    "negatives",
    "embed",
    "tune",
    "train",
    "evaluate",
    "blend",
    "select",
    "report",
)
# The release stages ship code that they do not import.
SHIPPED = {"gate": ["pipeline.release.pyfunc"], "package": ["pipeline.serving.service"]}


def run() -> None:
    tidy()
    quote_text_scalars(PARAMS)
    stages = {name: stage_fingerprint(name) for name in (*STAGES, *SHIPPED)}
    models = {name: model_fingerprint(name) for name in MODELS}
    rules = get_rules_fingerprint()
    # JSON is YAML too, and needs no slow import.
    write_json(
        paths.CODE, {"stages": stages, "models": models, "engine": _engine(), "rules": rules}
    )


def _engine() -> dict[str, object]:
    """What of it bears on the tables and on the models. Which cluster does the work does not."""
    if not on_spark():
        return {"tables": "pandas", "models": "pandas"}
    from pipeline.data.settings import is_uri
    from pipeline.params import checked

    spark, data = (settings := checked()).spark, settings.data
    version = get_version("pyspark")
    tables: list[object] = [spark.bucket_rows, spark.storage, version]
    # DVC cannot see a URI's files change.
    if places := list(filter(is_uri, [data.events, data.test_events])):
        from pipeline.spark.files import raw_files
        from pipeline.stages import cluster

        tables += [vars(file) for at in places for file in raw_files(cluster.spark(), str(at))]
    models = digest(spark.bucket_rows, spark.stored_events, version)
    return {"tables": digest(tables), "models": models}


def stage_fingerprint(name: str) -> str:
    return fingerprint(f"pipeline.stages.{name}", *SHIPPED.get(name, ()))
