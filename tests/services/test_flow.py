import sqlite3
from contextlib import closing

from pipeline.cores import usable_cores
from tests.dag.project import at_work, wait_until


def recorded(project, query):
    with closing(sqlite3.connect(project / ".recmill/prefect/prefect.db")) as database:
        return database.execute(query).fetchall()


def test_the_flow_has_a_task_for_each_stage_and_gives_the_same_bytes(fresh, original):
    with fresh.started("recmill", "flow") as flow:
        if usable_cores() > 1:
            wait_until(lambda: at_work(flow, "tune ease") and at_work(flow, "tune fm"), flow)
        output = flow.communicate(timeout=300)[0]
    assert flow.returncode == 0, output
    assert fresh.outputs() == original.outputs()
    stages = {line.split()[0] for line in fresh.run("dvc", "stage", "list", "--all").splitlines()}
    tasks = recorded(fresh, "SELECT name, state_type FROM task_run")
    assert sorted(tasks) == [(name, "COMPLETED") for name in sorted(stages)]

    output = fresh.run("recmill", "flow", "--set", "gate.floors.precision_at_10=0.5", fails=True)
    assert "below the floor" in output
    assert "Traceback" not in output
    flows = recorded(fresh, "SELECT state_type FROM flow_run ORDER BY created")
    assert flows == [("COMPLETED",), ("FAILED",)]
    assert recorded(fresh, "SELECT name, run_count FROM task_run WHERE state_type = 'FAILED'") == [
        ("gate", 1)
    ]
