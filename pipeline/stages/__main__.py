"""`python -m pipeline.stages STAGE [VARIANT]`: the command that DVC runs."""

import sys
from importlib import import_module

from pipeline import locks, project
from pipeline.disk import describe_full_disk
from pipeline.errors import EXIT_STATUS, RecmillError

stage, *variant = sys.argv[1:]
try:
    project.enter()
    if (version := project.read_format_version()) < project.FORMAT_VERSION:
        raise RecmillError(f"the project has the older format {version}; run `recmill upgrade`")
    with locks.one_stage("@".join([stage, *variant])):
        run = import_module(f"pipeline.stages.{stage}").run
        if stage == "code":
            run()
        else:
            from pipeline.stages.steady import steady_inputs

            with steady_inputs(stage, *variant):
                run(*variant)
except Exception as error:
    message = str(error) if isinstance(error, RecmillError) else describe_full_disk(error)
    if message is None:
        raise
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(EXIT_STATUS)
