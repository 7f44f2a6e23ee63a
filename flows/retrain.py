"""One scheduled run: the DAG on fresh data, then a push to DVC's remote, and pruning."""

import os
import time
from datetime import UTC, datetime
from typing import Any, cast
from uuid import UUID

from prefect import flow, get_client, get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import get_run_context
from prefect.runtime import deployment
from prefect.states import Cancelled, Failed, State

from flows.alerts import send_alert
from flows.remote import push_to_project_remote
from flows.timeout import start_timeout
from flows.train import run_stages
from pipeline import project
from pipeline.dag import Outcome, describe_last_growth, planned
from pipeline.data.events import DAY
from pipeline.files import read_json
from pipeline.params import ScheduleSettings, checked


class Log:
    """A `Watcher` that writes to the run's log in Prefect."""

    def __init__(self) -> None:
        self._logger, self.did_work = get_run_logger(), False

    def notice(self, text: str) -> None:
        self._logger.info("%s", text)

    def progress(self, stage: str, text: str) -> None:
        """Epoch by epoch would be too much for a log."""

    def finished(self, stage: str, outcome: Outcome) -> None:
        if outcome.state != "up to date":
            self.did_work = True
            self.notice(f"{stage} {outcome.state} in {outcome.seconds:.1f} s. {outcome.summary}")


def _alert_on_failure(flow: Any, flow_run: FlowRun, state: State) -> None:
    send_alert(flow_run, "failed", state.name, state.message)


@flow(
    name="recmill-retrain",
    persist_result=False,
    on_failure=[_alert_on_failure],
    on_crashed=[_alert_on_failure],
)
def retrain() -> None:
    project.enter()
    os.environ[project.ACCEPT_DATA] = ""
    settings = ScheduleSettings.parse(project.section("schedule"), ("schedule",))
    flow_run = cast(FlowRun, get_run_context().flow_run)  # type: ignore[union-attr]
    # Only a deployment's run has a process of its own, which the timeout may kill.
    if deployment.id:
        hours = settings.timeout_hours
        start_timeout(hours * 3600, lambda: _report_timeout(flow_run, hours))
        _cancel_other_due_runs(UUID(deployment.id))
    with planned([], log := Log()) as dag:
        if dag.has_work:
            run_stages(dag)
        else:
            log.notice("Nothing has changed.")
        # Also with no work, since the last push may have failed.
        push_to_project_remote(log.notice)
        if log.did_work:
            _prune(log)
    if is_data_stale(settings.max_stale_days):
        message = (
            f"{describe_last_growth()} schedule.max_stale_days is {settings.max_stale_days:g}."
        )
        get_run_logger().warning("%s", message)
        send_alert(flow_run, "found no new data", "Stale", message)


def is_data_stale(max_stale_days: float | None) -> bool:
    """The sample never grows, so it is never stale."""
    if max_stale_days is None or project.section("source") == "sample":
        return False
    if not project.ACCEPTED.exists():
        return False
    return time.time() - read_json(project.ACCEPTED)["grown_at"] > max_stale_days * DAY


def _report_timeout(flow_run: FlowRun, hours: float) -> None:
    message = f"The run exceeded schedule.timeout_hours ({hours:g})."
    state: State = Failed(name="TimedOut", message=message)
    # The webhook is first, since the hang may be in Prefect's server.
    send_alert(flow_run, "failed", state.name, state.message)
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(flow_run.id, state, force=True)


def runs_of(
    client: SyncPrefectClient, deployment: UUID, states: list[str], sort: FlowRunSort, limit: int
) -> list[FlowRun]:
    wanted = {"deployment_id": {"any_": [deployment]}, "state": {"type": {"any_": states}}}
    return client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(wanted), sort=sort, limit=limit
    )


def _cancel_other_due_runs(deployment: UUID) -> None:
    """This run reads the data as it is now, so it does the work of every slot that has passed."""
    now = datetime.now(UTC)
    with get_client(sync_client=True) as client:
        while due := [
            run
            for run in runs_of(
                client, deployment, ["SCHEDULED"], FlowRunSort.EXPECTED_START_TIME_ASC, 200
            )
            if run.expected_start_time and run.expected_start_time <= now
        ]:
            for run in due:
                client.set_flow_run_state(
                    run.id, Cancelled(message="Another run did its work."), force=True
                )


def _prune(log: Log) -> None:
    from pipeline.release import store
    from pipeline.release.pruning import prune

    settings = checked()
    with store.opened(settings.name) as mlflow:
        gone = prune(mlflow, settings.keep.rollbacks)
    log.notice("Pruned " + " and ".join(f"{count:,} {what}" for what, count in gone.items()) + ".")
