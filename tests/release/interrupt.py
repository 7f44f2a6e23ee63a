"""`python interrupt.py MODE`: interrupt `recmill rollback` at each write, in copies of a project.

Each command runs in a fork, so that MLflow and BentoML are imported once. For each copy, this
prints a line of JSON with the state after the interruption and after the repeated command.
"""

import itertools
import json
import os
import resource
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import bentoml  # noqa: F401
import mlflow.store.model_registry.sqlalchemy_store  # noqa: F401
from sqlalchemy import Engine, event

import pipeline.release.champion  # noqa: F401
from pipeline.cli.main import main
from pipeline.release.local_state import read_installed_version


def run_command(arguments, prepare=lambda: None):
    """Return the exit status and the output, which goes to a pipe as file sizes may be limited."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        os.dup2(writer, 1)
        os.dup2(writer, 2)
        sys.argv[1:] = arguments
        prepare()
        main()
    os.close(writer)
    with open(reader) as pipe:
        output = pipe.read()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), output


def kill_at_write(index):
    """Count SQL writes, and renames and deletions of the files that say what is served."""
    counter = itertools.count()

    def count_write():
        if next(counter) == index:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_statement(connection, cursor, statement, *details):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")):
            count_write()

    def on_audit_event(name, arguments):
        if name in ("os.rename", "os.remove"):
            paths = [Path(str(path)).resolve() for path in arguments[:2]]
            if any(path.parent in state_directories for path in paths):
                count_write()

    state_directories = [Path(name).resolve() for name in ("artifacts", ".recmill")]
    event.listen(Engine, "before_cursor_execute", on_statement)
    sys.addaudithook(on_audit_event)


def limit_file_size(index):
    byte_count = 1000 * 8**index
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, byte_count))


def read_state():
    _, output = run_command(["versions", "--json"])
    versions = json.loads(output[output.index("{") :])
    return {
        "champion": versions["champion"],
        "installed": read_installed_version(),
        "bento": Path(".recmill/bentoml/bentos/shop/latest").read_text()[1],
        "rollbacks": [move["why"] for move in versions["moves"] if move["action"] == "rollback"],
    }


def interrupt_each_write(interrupt):
    template, command = Path.cwd(), ["rollback", "--reason", "odd lists"]
    for index in itertools.count():
        copy_directory = Path(tempfile.mkdtemp(dir=template.parent), "shop")
        os.chdir(shutil.copytree(template, copy_directory))
        status, output = run_command(command, lambda index=index: interrupt(index))
        if status == 0:
            return
        result = {"status": status, "output": output, "interrupted": read_state()}
        result["repeat_status"] = run_command(command)[0]
        print(json.dumps(result | {"repeated": read_state()}), flush=True)


if __name__ == "__main__":
    interrupt_each_write({"kill": kill_at_write, "limit": limit_file_size}[sys.argv[1]])
