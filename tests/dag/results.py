"""Structured results of a project's runs, for checks that must not depend on wording."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from pipeline.project import LAST_RUN

# Python imports this as `sitecustomize` in each process. A stage logs its start and each fit.
_FIT_PROBE = """
import pathlib, sys

if sys.orig_argv[1:3] == ["-m", "pipeline.stages"]:
    sys.path.insert(0, "")
    from pipeline.fitting import Fitter

    log = pathlib.Path(__file__).with_name(" ".join(sys.orig_argv[3:]) + ".log").open("ab", 0)
    train = Fitter._train
    Fitter._train = lambda *arguments: (log.write(b"."), train(*arguments))[1]
"""


def get_changed_stages(project):
    """Map each stage that the last `recmill run` did not skip to "ran" or "restored"."""
    states = project.json(LAST_RUN)
    assert "ingest" in states
    return {name: state for name, state in states.items() if state != "up to date"}


@contextmanager
def count_fits(project):
    """Yield a dict that, after the block, maps each stage process that ran to its fit count."""
    environment, fit_counts = project.env, {}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sitecustomize.py").write_text(_FIT_PROBE)
        project.env = dict(environment)
        _prepend_python_path(project.env, directory)
        try:
            yield fit_counts
        finally:
            project.env = environment
        fit_counts |= {path.stem: path.stat().st_size for path in Path(directory).glob("*.log")}


def install_fake_version(directory, name, environment):
    """Make processes with `environment` see version 99 of the distribution `name`."""
    (directory / f"{name}-99.dist-info").mkdir(parents=True)
    (directory / f"{name}-99.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 99\n")
    _prepend_python_path(environment, directory)


def _prepend_python_path(environment, directory):
    paths = [str(directory), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
