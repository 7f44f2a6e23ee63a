import pytest

from tests.data.source_helpers import run_server


@pytest.fixture
def server():
    with run_server() as running_server:
        yield running_server


@pytest.fixture
def other_server():
    with run_server() as running_server:
        yield running_server
