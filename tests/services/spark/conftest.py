import pytest

from pipeline.spark.session import connected
from pipeline.spark.settings import SparkSettings


@pytest.fixture(scope="session")
def spark():
    session = connected(SparkSettings(master="local[2]"))
    yield session
    session.stop()
