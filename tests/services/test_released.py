"""A project that a release created must still serve its champion."""

import pytest

from tests.released.calls import assert_result_matches
from tests.released.conftest import expected, released_project  # noqa: F401


@pytest.mark.parametrize("server", ["recmill", "bentoml"])
def test_server_gives_released_lists(released_project, expected, server):  # noqa: F811
    command, calls = ["recmill", "serve"], expected["calls"]["1"]
    if server == "bentoml":
        released_project.env["BENTOML_HOME"] = str(released_project / ".recmill/bentoml")
        released_project.env["BENTOML_DO_NOT_TRACK"] = "true"
        tag = released_project.json(".recmill/bento.json")["tag"]
        command = ["bentoml", "serve", tag, "--host", "127.0.0.1"]
    with released_project.serving(command, "/readyz") as client:
        for call in calls:
            response = client.post("/recommend", json=call["arguments"]).raise_for_status().json()
            scores = {item["id"]: item["score"] for item in response["items"]}
            if server == "bentoml":
                # A Bento of 01aa24f has the block list, and not the availability file.
                del scores["00002"]
            actual = {"source": response["source"], "scores": scores}
            assert_result_matches(actual, call["expected"])
