"""The service's queues, in process. A semaphore stands in for slow scoring."""

import asyncio
import json
from contextlib import suppress
from threading import Semaphore
from types import SimpleNamespace

import httpx
import pytest

from pipeline.recommender import Recommender
from pipeline.serving import admission, queueing
from pipeline.serving.api import make_app
from pipeline.serving.metrics import Metrics, Timed

BATCH_PATH = "/recommend/batch"
SLOW_BATCH = {"requests": [{"user": "slow"}] * 200}


@pytest.fixture
def service(live, monkeypatch):
    """Each request for the user `slow` takes one of `permits`, and is counted in `calls`."""
    permits = Semaphore(0)
    calls = []
    recommend = Recommender.recommend

    def recommend_with_permit(model, user=None, **arguments):
        if user == "slow":
            calls.append(user)
            assert permits.acquire(timeout=30)
        return recommend(model, user, **arguments)

    monkeypatch.setattr(Recommender, "recommend", recommend_with_permit)
    metrics = Metrics(lambda: live)
    app = Timed(make_app(lambda: live, metrics), metrics, {BATCH_PATH})
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")

    def count_responses(status):
        labels = {"path": BATCH_PATH, "status": str(status)}
        return metrics.registry.get_sample_value("recmill_request_seconds_count", labels)

    yield SimpleNamespace(
        app=app, client=client, permits=permits, calls=calls, count_responses=count_responses
    )
    permits.release(100_000)


async def wait_until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


def start_batch(service, body=SLOW_BATCH):
    """Return the request's task, and a queue of the messages that it is yet to receive."""
    messages = asyncio.Queue()
    messages.put_nowait({"type": "http.request", "body": json.dumps(body).encode()})
    scope = {"type": "http", "method": "POST", "path": BATCH_PATH, "query_string": b""}
    scope["headers"] = [(b"content-type", b"application/json")]
    return asyncio.create_task(service.app(scope, messages.get, asyncio.Queue().put)), messages


def test_overload_gets_503_while_other_requests_are_served(service):
    async def run():
        post = service.client.post
        batches = [asyncio.create_task(post(BATCH_PATH, json=SLOW_BATCH)) for _ in range(45)]
        await wait_until(lambda: sum(batch.done() for batch in batches) >= 35)
        rejected = next(batch.result() for batch in batches if batch.done())
        assert (rejected.status_code, rejected.headers["retry-after"]) == (503, "5")
        assert len(service.calls) == 1

        singles = [post("/similar", json={"item": "i1"}) for _ in range(60)]
        singles += [post("/recommend", json={"k": k}) for k in (10, 500) for _ in range(30)]
        singles += [post(BATCH_PATH, json={"requests": [{}] * 3}), service.client.get("/metrics")]
        assert {response.status_code for response in await asyncio.gather(*singles)} == {200}

        service.permits.release(100_000)
        statuses = [response.status_code for response in await asyncio.gather(*batches)]
        assert set(statuses) == {200, 503}
        assert service.count_responses(503) == statuses.count(503)

    asyncio.run(run())


@pytest.mark.parametrize(("cause", "status"), [("disconnect", 499), ("timeout", 504)])
def test_abandoned_batches_are_dropped_whether_running_or_waiting(service, cause, status):
    async def run():
        batches = [start_batch(service) for _ in range(3)]
        await wait_until(lambda: service.calls)
        for task, messages in batches:
            if cause == "timeout":
                task.cancel()
            else:
                messages.put_nowait({"type": "http.disconnect"})
        await asyncio.sleep(0.05)
        service.permits.release(100_000)
        for task, _ in batches:
            with suppress(asyncio.CancelledError):
                await task
        response = await service.client.post(BATCH_PATH, json={"requests": [{}] * 200})
        assert response.status_code == 200

    asyncio.run(run())
    assert (len(service.calls), service.count_responses(status)) == (1, 3)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(queueing, "MAX_QUEUE_LENGTH", 2), (admission, "MAX_BUFFERED_BYTES", 500_000)],
)
def test_full_queue_rejects_until_there_is_capacity(service, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    body = {"requests": [{"user": "slow", "exclude": ["x" * 1000] * 200}]}

    async def run():
        tasks = [start_batch(service, body)[0] for _ in range(5)]
        await wait_until(lambda: service.calls)
        assert service.count_responses(503) == 3
        service.permits.release(100_000)
        await asyncio.gather(*tasks)
        assert (await service.client.post(BATCH_PATH, json=body)).status_code == 200

    asyncio.run(run())


def test_openapi_spec_lists_503(connect):
    responses = connect().get("openapi.json").json()["paths"][BATCH_PATH]["post"]["responses"]
    assert "Retry-After" in responses["503"]["headers"]
