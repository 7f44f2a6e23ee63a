import pytest
from starlette.testclient import TestClient

from pipeline.answering.withheld import Withholding
from pipeline.serving.api import make_app
from pipeline.serving.guard import Guard
from pipeline.serving.live import Live
from pipeline.serving.metrics import Metrics, Timed
from pipeline.serving_files import CHAMPION
from tests.shop import shop


@pytest.fixture
def live(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop().save(CHAMPION)
    return Live(CHAMPION, Withholding())


@pytest.fixture
def connect(live):
    """The service's own layers, called in this process as from the given address."""

    def client(peer="127.0.0.1", key=""):
        metrics = Metrics(lambda: live)
        app = Guard(Timed(make_app(lambda: live, metrics), metrics, {"/recommend"}), key)
        return TestClient(app, "http://localhost", client=(peer, 1))

    return client
