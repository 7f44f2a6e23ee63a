"""Alerts about scheduled runs, sent to the user's webhook."""

import logging
import os

import httpx
from prefect.client.schemas.objects import FlowRun

# In the environment, since such a URL is a secret.
WEBHOOK = "RECMILL_FAILURE_WEBHOOK"


def send_alert(flow_run: FlowRun, summary: str, state_name: str | None, cause: str | None) -> None:
    if not (url := os.environ.get(WEBHOOK)):
        return
    payload = {
        "text": f"recmill: the run {flow_run.name} {summary}",
        "flow_run": str(flow_run.id),
        "state": state_name,
        # Later lines may quote rows of the log.
        "cause": (cause or "").partition("\n")[0],
    }
    try:
        httpx.post(url, json=payload).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:  # Its text would show the URL.
        logging.getLogger("prefect").error("%s did not answer: %s", WEBHOOK, type(error).__name__)
