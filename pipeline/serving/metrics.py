"""What Prometheus is told."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pipeline.serving.live import Live

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    def __init__(self, live: Callable[[], Live]) -> None:
        self._live, self.registry = live, CollectorRegistry()
        self.registry.register(self)
        self.seconds = Histogram(
            "recmill_request_seconds",
            "The time to answer.",
            ["path", "status"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        # By source, and by whether that is a fallback.
        self.answers = Counter[tuple[str, bool]]()

    def collect(self) -> Iterator[Metric]:
        live, counts = self._live(), dict(self.answers)
        served, now = live.served, time.time()
        answers = CounterMetricFamily(
            "recmill_answers", "Lists and ratings, by route.", labels=["source", "fallback"]
        )
        for (source, is_fallback), count in counts.items():
            answers.add_metric([source, str(is_fallback).lower()], count)
        model = GaugeMetricFamily(
            "recmill_model_info", "The live model.", labels=list(served.label)
        )
        model.add_metric(list(map(str, served.label.values())), 1)
        yield from (answers, model)

        fallbacks = sum(count for (_, is_fallback), count in counts.items() if is_fallback)
        for name, meaning, value in [
            (
                "fallback_share",
                "Of answers since the start.",
                fallbacks / max(1, sum(counts.values())),
            ),
            ("model_age_seconds", "Since the live model was made.", now - served.released),
            ("withheld_items", "Blocked or unavailable.", served.model.rules.n_withheld),
            ("refused_files", "Models and rules that could not be taken up.", len(live.refusals)),
        ]:
            yield GaugeMetricFamily(f"recmill_{name}", meaning, value)


class Timed:
    """Paths other than `paths` share one label, or anyone could make series without end."""

    def __init__(self, app: ASGIApp, metrics: Metrics, paths: set[str]) -> None:
        self._app, self._metrics, self._paths = app, metrics, paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, path = time.perf_counter(), scope.get("path")
        is_recorded = False

        def record_status(status: int) -> None:
            nonlocal is_recorded
            is_recorded = True
            series = self._metrics.seconds.labels(path if path in self._paths else "other", status)
            series.observe(time.perf_counter() - start)

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                record_status(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except asyncio.CancelledError:
            # BentoML cancels a request that times out, and sends the 504 from an outer layer.
            if not is_recorded:
                record_status(504)
            raise
