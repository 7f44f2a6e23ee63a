from dataclasses import replace

import numpy as np
import pytest

import pipeline
from pipeline.data.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH
from pipeline.recommender import Recommender
from tests.shop import shop


@pytest.mark.parametrize(("length", "status"), [(MAX_ID_LENGTH, 200), (MAX_ID_LENGTH + 1, 400)])
def test_request_has_the_id_limit_of_ingestion(connect, length, status):
    assert connect().post("recommend", json={"history": ["é" * length]}).status_code == status


def test_load_truncates_titles_over_the_limit(tmp_path):
    contents = shop().contents
    titles = np.full(len(contents.items), "é" * 3 * MAX_TITLE_LENGTH, object)
    Recommender(replace(contents, titles=titles)).save(tmp_path)
    model = pipeline.load(tmp_path)
    expected = {"é" * MAX_TITLE_LENGTH}
    assert {item.title for item in model.recommend("u1")} == expected
    assert set(model.recommend_all(1, titles=True)["title"]) == expected
