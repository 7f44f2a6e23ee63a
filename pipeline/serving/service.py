"""The BentoML service. In a project its folder is the champion's; in a Bento it never changes."""

import gc
import os
from pathlib import Path
from threading import Event

import bentoml
from threadpoolctl import threadpool_limits

from pipeline.deployed import withholding
from pipeline.project import PARAMS
from pipeline.serving.api import make_app
from pipeline.serving.guard import Guard
from pipeline.serving.live import Live
from pipeline.serving.metrics import Metrics, Timed
from pipeline.serving_files import API_KEY, CHAMPION

# A bare `bentoml serve` imports this file before it reports anything.
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")


def _live() -> Live:
    return bentoml.get_current_service().live


_metrics = Metrics(_live)
_app = make_app(_live, _metrics)


@bentoml.service(
    name="recmill",
    http={"host": "127.0.0.1"},
    logging={"access": {"enabled": False}},
    # BentoML's own metrics would make series for any path that anyone asks for, key or no key.
    metrics={"enabled": False},
    tracing={"excluded_urls": ".*"},
    # Each request leaves a timer behind for this long, and those lengthen garbage collections.
    traffic={"timeout": 10},
)
@bentoml.asgi_app(_app)
class Service:
    def __init__(self) -> None:
        self.live = Live(CHAMPION, withholding(Path()))
        self.live.watch_settings(PARAMS, lambda: withholding(Path()))
        self._stop = Event()
        self.live.follow(self._stop)
        # For one query at a time, more threads would only wait for each other.
        threadpool_limits(1)
        gc.freeze()
        gc.set_threshold(10_000, 10, 1000)

    @bentoml.on_shutdown
    def stop_following(self) -> None:
        self._stop.set()


_paths = {getattr(route, "path", "") for route in _app.routes}
Service.add_asgi_middleware(Timed, metrics=_metrics, paths=_paths)  # type: ignore[attr-defined]
Service.add_asgi_middleware(Guard, key=os.environ.get(API_KEY, ""))  # type: ignore[attr-defined]
