"""The retraining deployment: its timetable, its runner or pool, and slots that were missed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, TerminationSignal
from prefect.runner import Runner
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from flows.retrain import retrain, runs_of
from pipeline.data.settings import known_zone
from pipeline.errors import RecmillError

_POLL_SECONDS = 3
_CRON_FIELD_COUNT = 5


def timetable(cron: str, timezone: str) -> CronSchedule:
    known_zone(timezone)
    if len(fields := cron.split()) > _CRON_FIELD_COUNT:
        # Other schedulers put seconds first, and Prefect would read them last.
        example = " ".join(fields[1 : _CRON_FIELD_COUNT + 1]).replace("?", "*")
        raise RecmillError(
            f"{cron!r} has {len(fields)} fields; a cron expression has five: minute, hour, day, "
            f"month and weekday. If the first field is seconds, use {example!r}"
        )
    try:
        times = CronSchedule(cron=" ".join(fields), timezone=timezone)
        slot_after(times, datetime.now(UTC))
    except ValueError:
        raise RecmillError(
            f"{cron!r} is no cron expression that ever fires; it has a minute, hour, day, month "
            "and weekday, as in '0 3 * * *'"
        ) from None
    return times


def slot_after(times: CronSchedule, moment: datetime) -> datetime:
    from prefect.server.schemas.schedules import CronSchedule as Dated

    return asyncio.run(Dated(**times.model_dump()).get_dates(1, start=moment))[0]


def serve(name: str, times: CronSchedule, announce: Callable[[str], None]) -> None:
    """Until it is stopped. The schedule stays on, so that a slot missed meanwhile is known."""
    runner = Runner(name, query_seconds=_POLL_SECONDS, limit=1, pause_on_shutdown=False)
    try:
        deployment: UUID = runner.add_flow(  # type: ignore[assignment]
            retrain, name=name, schedules=[times], entrypoint_type=EntrypointType.MODULE_PATH
        )
    except httpx.HTTPError as error:
        raise RecmillError(f"the server at PREFECT_API_URL does not answer: {error!r}") from None
    if _catch_up(deployment, times):
        announce("A slot was missed, so it runs once now.")
    else:
        announce(f"The next run is at {slot_after(times, datetime.now(UTC)):%F %R %Z}.")
    with suppress(KeyboardInterrupt, TerminationSignal):
        asyncio.run(runner.start())


def deploy(name: str, times: CronSchedule, pool: str) -> None:
    """For the pool's workers, which run it in this folder. A pool that is not there is made."""
    if not get_current_settings().api.url:
        raise RecmillError(
            "a work pool needs a Prefect server; give its address in PREFECT_API_URL"
        )
    deployment = RunnerDeployment.from_flow(
        retrain,
        name,
        schedules=[times],
        concurrency_limit=1,
        work_pool_name=pool,
        job_variables={"working_dir": str(Path.cwd())},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    template = ProcessWorker.get_default_base_job_template()
    try:
        with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
            client.create_work_pool(
                WorkPoolCreate(name=pool, type=ProcessWorker.type, base_job_template=template)
            )
        deployment.apply()
    except (httpx.HTTPError, DeploymentApplyError, ValueError) as error:
        raise RecmillError(f"Prefect did not take the deployment: {error!r}") from None


def _catch_up(deployment: UUID, times: CronSchedule) -> bool:
    """Ask for a run if a slot has passed since the last one that ended. It cancels the others."""
    with get_client(sync_client=True) as client:
        ended = runs_of(client, deployment, ["COMPLETED", "FAILED"], FlowRunSort.START_TIME_DESC, 1)
        # A run may start a moment before its slot.
        moments = [at for run in ended for at in (run.start_time, run.expected_start_time) if at]
        since = max(
            moments, default=client.read_deployment(deployment).created or datetime.now(UTC)
        )
        if is_missed := slot_after(times, since + timedelta(seconds=1)) < datetime.now(UTC):
            client.create_flow_run_from_deployment(deployment)
    return is_missed
