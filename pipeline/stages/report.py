"""Write the run's HTML report, and log its variants to MLflow."""

from pipeline.files import read_json, write_text
from pipeline.project import SELECTION
from pipeline.release import store
from pipeline.reporting.run import Entry, run_page
from pipeline.stages import paths
from pipeline.stages.exchange import param, say
from pipeline.stages.timings import seconds_of
from pipeline.stages.track import track_variants


def run() -> None:
    entries = {}
    for name in read_json(SELECTION)["ranked"]:
        files = paths.VariantPaths(name)
        importances = read_json(files.tuning)["importances"]
        entries[name] = Entry(read_json(files.result), importances, seconds_of(name))
    write_text(paths.RUN_REPORT, run_page(param("name"), entries))
    with store.opened(param("name")) as mlflow:
        track_variants(mlflow)
    say(paths.RUN_REPORT)
