"""The routes. Quick ones run in the event loop, which is faster; the rest get a thread."""

import asyncio
import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from pipeline.answering.answers import Recommendations
from pipeline.errors import RecmillError
from pipeline.serving import schema
from pipeline.serving.admission import ABANDONED, CLIENT_CLOSED, Admission
from pipeline.serving.live import Live, Served
from pipeline.serving.metrics import Metrics

_PAGE = {path.name: path.read_bytes() for path in Path(__file__).with_name("page").iterdir()}
_FILES = {
    "/": ("index.html", "html"),
    "/page.js": ("page.js", "javascript"),
    "/page.css": ("page.css", "css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schema.Problem, "description": "What is wrong with the request."},
    503: {
        "model": schema.Problem,
        "description": "The service is overloaded, and did not start the request.",
        "headers": {"Retry-After": {"description": "In seconds.", "schema": {"type": "integer"}}},
    },
    504: {"model": schema.Problem, "description": "The request timed out."},
}
_CHOICES, _PROBLEMS_TOLD = 100, 3
# What pydantic adds to the path of a fault, to say which type of a union it tried.
_BRANCH = re.compile(r"(constrained-)?(str|int|float|bool)|list\[.*|function-.*|Range")


def make_app(live: Callable[[], Live], metrics: Metrics) -> FastAPI:
    app = FastAPI(title="recmill", docs_url=None, redoc_url=None, responses=_PROBLEMS)

    def counted(served: Served, answer: Recommendations) -> dict[str, Any]:
        metrics.answers[answer.source, answer.source != served.model.contents.about["model"]] += 1
        return answer.as_json()

    @app.post("/recommend", response_model=schema.Answer)
    async def recommend(body: schema.Request, request: Request) -> Response:
        """The best items for a user, a history, both, stated genres or nobody."""

        def answer() -> Response:
            served = live().served
            return _from(served, counted(served, served.model.recommend(**body.given())))

        is_queued = ABANDONED in request.scope
        return await asyncio.to_thread(answer) if is_queued else answer()

    @app.post("/recommend/batch", response_model=schema.Answers)
    async def recommend_batch(body: schema.Batch, request: Request) -> Response:
        """An answer to each request, in order, all from one model."""

        def build_response() -> Response:
            served = live().served
            answers = served.model.recommend_batch(
                _iterate_requests(body, request.scope[ABANDONED])
            )
            return _from(served, {"answers": [counted(served, answer) for answer in answers]})

        # Starlette's thread pool would delay a timeout's cancellation until the batch had ended.
        return await asyncio.to_thread(build_response)

    @app.post("/rank", response_model=schema.Answer)
    def rank(body: schema.Candidates) -> Response:
        """The given candidates, in order."""
        served = live().served
        return _from(served, counted(served, served.model.rank(**body.given())))

    @app.post("/similar", response_model=schema.Answer)
    def similar(body: schema.Likeness) -> Response:
        """The items that share the most of an item's users."""
        served = live().served
        return _from(served, served.model.similar(**body.given()).as_json())

    @app.post("/search", response_model=schema.Matches)
    def search(body: schema.Search) -> Response:
        """Items by their titles, misspelled or not."""
        served = live().served
        return _from(
            served, {"items": [it.as_json() for it in served.model.search(**body.given())]}
        )

    @app.post("/history", response_model=schema.History)
    async def history(body: schema.User) -> Response:
        """A user's last items, newest first."""
        served = live().served
        items = [entry._asdict() for entry in served.model.history(**body.given())]
        return _from(served, {"items": items, "total": served.model.get_history_length(body.user)})

    @app.post("/predict", response_model=schema.Predictions)
    def predict(body: schema.Pairs) -> Response:
        """The rating of each pair, in order. One for an unknown user or item is a `fallback`."""
        served, rows = live().served, [(str(p.user), str(p.item), p.time) for p in body.pairs]
        asked = pd.DataFrame(rows, columns=list(schema.Pair.model_fields))
        answers = served.model.predict(asked).assign(user=asked["user"], item=asked["item"])
        own = served.model.contents.about["model"]
        metrics.answers.update(
            Counter(("biases", True) if f else (own, False) for f in answers["fallback"])
        )
        return _from(served, {"predictions": answers.to_dict("records")})

    @app.get("/model", response_model=schema.About)
    def model() -> Response:
        """What is live, and what it can be filtered by."""
        served, contents = live().served, live().served.model.contents
        about = {
            "kind": contents.about["model"],
            "age_seconds": time.time() - served.released,
            "items": len(contents.items),
            "withheld": served.model.rules.n_withheld,
            "rules_version": served.rules_version,
            "rates": served.model.rates,
            "attributes": served.model.rules.attributes.choices(_CHOICES),
            "refused": live().refusals,
        }
        return _from(served, about)

    @app.get("/metrics", include_in_schema=False)
    def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for path in _FILES:
        app.add_route(path, _page_file, include_in_schema=False)
    for kind in (RecmillError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Admission)
    return app


def _iterate_requests(batch: schema.Batch, abandoned: Event) -> Iterator[dict[str, Any]]:
    for request in batch.requests:
        if abandoned.is_set():
            raise HTTPException(CLIENT_CLOSED, "the batch was abandoned")
        yield request.given()


def _from(served: Served, content: dict[str, Any]) -> Response:
    return Response(to_json(content | {"model": served.label}), media_type="application/json")


async def _page_file(request: Request) -> Response:
    name, kind = _FILES[request.scope["path"]]
    return Response(_PAGE[name], headers=_PAGE_HEADERS, media_type=f"text/{kind}")


async def _refusal(_: Request, error: Exception) -> Response:
    """It never repeats the input, which may be huge, or no valid JSON."""
    why, status, headers = str(error), 400, None
    if isinstance(error, RequestValidationError):
        # Of a union's types, the one that got furthest is the one that was meant.
        deepest = sorted(error.errors(), key=lambda problem: -len(problem["loc"]))
        why = "; ".join(map(_problem, deepest[:_PROBLEMS_TOLD]))
    elif isinstance(error, HTTPException):
        why, status, headers = error.detail, error.status_code, error.headers
    return Response(json.dumps({"error": why}), status, headers, "application/json")


def _problem(problem: dict[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    if len(problem["loc"]) == 1 and problem["type"] == "string_unicode":
        return "body: a field name is not valid Unicode"
    if len(problem["loc"]) == 1 or problem["type"] == "json_invalid":
        return "body: send a JSON object, with the content type application/json"
    keys = [str(key)[:100] for key in problem["loc"][1:]]
    path = [keys[0], *(key for key in keys[1:] if not _BRANCH.fullmatch(key))]
    return f"{'.'.join(path)}: {problem['msg']}"
