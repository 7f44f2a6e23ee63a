"""The DAG as a Prefect flow, with one task for each stage."""

from typing import Any

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, wait
from prefect.states import State

from pipeline import project
from pipeline.dag import Dag, Outcome, StageCrashedError, Watcher, planned
from pipeline.files import read_json
from pipeline.stages.paths import LEADERBOARD


def run_flow(assignments: list[str], watcher: Watcher) -> None:
    @flow(name="recmill", persist_result=False)
    def train() -> None:
        with planned(assignments, watcher) as dag:
            run_stages(dag)

    train()


def run_stages(dag: Dag) -> None:
    """Within a flow."""

    # DVC is the cache.
    @task(cache_policy=NO_CACHE, retries=1, retry_condition_fn=_crashed)
    def stage(name: str, upstream: list[Outcome]) -> Outcome:
        return dag.run_stage(name, upstream)

    futures: dict[str, PrefectFuture[Outcome]] = {}
    for name, needs in dag.upstream.items():
        upstream: Any = [futures[need] for need in needs]
        futures[name] = stage.with_options(name=name, task_run_name=name).submit(name, upstream)
    wait(list(futures.values()))
    if futures["select"].state.is_completed():
        _publish()
    # Waiting alone would let the flow complete although a task had failed.
    for future in futures.values():
        future.result()


def _publish() -> None:
    prefix = project.section("name").replace("_", "-")
    rows = [
        {"variant": variant} | {name: round(value, 4) for name, value in scores.items()}
        for variant, scores in read_json(LEADERBOARD).items()
    ]
    create_table_artifact(rows, f"{prefix}-leaderboard", "Test scores, best on validation first.")
    if project.DECISION.exists():
        gate = read_json(project.DECISION)
        heading = "**{outcome}**: `{winner}`. The champion's version: {champion}.".format(**gate)
        # Indented, so that it is all text.
        reasons = ["    " + " ".join(reason.split()) for reason in gate["reasons"]]
        create_markdown_artifact("\n".join([heading, "", *reasons]), f"{prefix}-gate")


def _crashed(task: Any, task_run: Any, state: State) -> bool:
    """Bad data or a missed floor would only fail again."""
    return isinstance(state.result(raise_on_failure=False), StageCrashedError)
