import numpy as np
import pandas as pd

from pipeline.libraries import read_installed_versions
from pipeline.models.encoder import Encoder
from pipeline.stages import embed, paths


def test_embed_encodes_again_only_after_a_library_upgrade(in_folder, monkeypatch):
    calls = []

    def encode(_, texts):
        calls.append(texts)
        return np.ones((len(texts), 2), dtype=np.float32)

    settings = {"training": {}, "variants": {"text": {"model": "text"}}}
    monkeypatch.setattr(embed, "param", settings.get)
    monkeypatch.setattr(Encoder, "_encode", encode)
    paths.ITEMS.parent.mkdir()
    pd.DataFrame({"item": ["1"], "title": ["A title"]}).to_parquet(paths.ITEMS)
    pd.DataFrame({"user": ["1"], "title": [""]}).to_parquet(paths.USERS)
    embed.run()
    marker = paths.EMBEDDED.read_text()
    embed.run()
    assert len(calls) == 1

    monkeypatch.setitem(read_installed_versions(), "transformers", "99")
    embed.run()
    assert len(calls) == 2
    assert paths.EMBEDDED.read_text() != marker
