import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from hypothesis import settings

from tests.logs import SHELVES, shop_log

# Test files run side by side, and spinning thread pools would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ["GX_ANALYTICS_ENABLED"] = "false"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def log():
    return shop_log()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a real sentence-transformers model, which knows only the shelves' names."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = {word: code for code, word in enumerate(["[UNK]", *SHELVES])}
    tokenizer = Tokenizer(models.WordLevel(words, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    layer = StaticEmbedding(tokenizer, np.eye(len(words), dtype=np.float32))
    SentenceTransformer(modules=[layer]).save(folder := str(tmp_path_factory.mktemp("encoder")))
    return folder


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    """Work in an empty folder that has a `data/`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()


@pytest.fixture
def web(tmp_path):
    """A folder, and the loopback URL that serves it."""
    (folder := tmp_path / "web").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
