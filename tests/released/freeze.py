"""Write the fixture archives with the installed recmill. README.md has the command."""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from .archives import write_archive
from .freeze_models import freeze_models
from .freeze_project import freeze_project

GENERATORS = {"models": freeze_models, "project": freeze_project}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="the name of the output directory: a version or a commit")
    parser.add_argument("--only", choices=GENERATORS, help="write this archive only")
    arguments = parser.parse_args()
    output_directory = Path(__file__).resolve().parent / arguments.release
    output_directory.mkdir(exist_ok=True)
    for name in [arguments.only] if arguments.only else GENERATORS:
        with TemporaryDirectory() as temporary_directory:
            source_directory = Path(temporary_directory).resolve()
            GENERATORS[name](source_directory)
            shutil.rmtree(source_directory / "tmp", ignore_errors=True)
            write_archive(source_directory, output_directory / f"{name}.tar.xz")


if __name__ == "__main__":
    main()
