"""Failing a stage whose inputs changed under it.

DVC hashes a stage's inputs after the command ends, so it would cache old results for new inputs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.errors import RecmillError
from pipeline.files import read_json, stamps
from pipeline.imports import model_fingerprint
from pipeline.project import DATA
from pipeline.stages import paths
from pipeline.stages.code import stage_fingerprint
from pipeline.stages.exchange import changed_params, param


@contextmanager
def steady_inputs(stage: str, variant: str | None = None) -> Iterator[None]:
    reads_data = stage == "ingest"
    data_before = reads_data and stamps(DATA)
    yield
    changed = [f"`{key}` in params.yaml" for key in changed_params()]
    if reads_data and stamps(DATA) != data_before:
        changed.append(f"{DATA}/")
    recorded = read_json(paths.CODE)
    if recorded["stages"][stage] != stage_fingerprint(stage):
        changed.append("its code")
    if variant:
        model = param("variants", variant, "model")
        if recorded["models"][model] != model_fingerprint(model):
            changed.append(f"the code of {model}")
    if changed:
        raise RecmillError(f"{' and '.join(changed)} changed during the run; run it again")
