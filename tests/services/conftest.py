import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from secrets import token_hex

import pytest

from tests.dag.conftest import fresh, original, project  # noqa: F401


@pytest.fixture(scope="session")
def postgres():
    """The URL of a new server on loopback, and the password that it asks for."""
    debians = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*debians, *os.get_exec_path()]))
    assert initdb, "install PostgreSQL's server, such as Debian's package postgresql"
    password = f"{token_hex(8)}@/: %"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch:
        # PostgreSQL refuses to run as root.
        owner = "nobody" if os.geteuid() == 0 else None
        if owner:
            shutil.chown(scratch, owner)
        Path(scratch, "password").write_text(password)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "--pgdata=cluster", *arguments]
            subprocess.run(command, cwd=scratch, user=owner, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=shop", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8")
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k ''")
        yield f"postgresql://shop@127.0.0.1:{port}/postgres", password
        run("pg_ctl", "stop", "--mode=immediate")
