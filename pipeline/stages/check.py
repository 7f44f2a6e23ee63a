"""Stop a run whose `params.yaml` is wrong before any work is done."""

from pipeline.files import write_text
from pipeline.params import checked
from pipeline.stages import paths


def run() -> None:
    checked()
    write_text(paths.CHECKED, "params.yaml is valid\n")
