import json
import signal
import sys

import pytest

from benchmarks.scratch import ROOT
from pipeline.errors import EXIT_STATUS
from pipeline.project import MLFLOW_DATABASE
from tests.release.contention import check_concurrent_moves
from tests.release.registry import read_installed_version, read_latest_bento, run_versions

pytestmark = pytest.mark.slow

UNCHANGED = {"champion": "3", "installed": "3", "bento": "3", "rollbacks": []}
ROLLED_BACK = {"champion": "2", "installed": "2", "bento": "2", "rollbacks": ["odd lists"]}


@pytest.mark.parametrize(("mode", "status"), [("kill", -signal.SIGKILL), ("limit", EXIT_STATUS)])
def test_rollback_is_atomic_when_interrupted_at_any_write(project, mode, status):
    run_versions(project)
    output = project.run(sys.executable, ROOT / "tests/release/interrupt.py", mode)
    results = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert len(results) >= 3, output
    for result in results:
        assert result["status"] == status, result["output"]
        assert "Traceback" not in result["output"]
        assert result["interrupted"] in (UNCHANGED, ROLLED_BACK)
        assert (result["repeat_status"], result["repeated"]) == (0, ROLLED_BACK)


def test_versions_installs_and_packages_an_externally_moved_alias(project, registry_store):
    registry_store.client.set_registered_model_alias("shop", "champion", "1")
    versions = run_versions(project)
    assert (versions["champion"], versions["held"]) == ("1", True)
    assert (read_installed_version(project), read_latest_bento(project)[:3]) == ("1", "v1-")
    assert registry_store.registered_model().tags["rules"].split()[0] == "1"


def test_commit_move_records_every_concurrent_move_on_a_shared_file(project, tmp_path):
    (tmp_path / "shared.db").write_bytes(MLFLOW_DATABASE.read_bytes())
    check_concurrent_moves(f"sqlite:///{tmp_path}/shared.db", tmp_path, ["1", "2"])
