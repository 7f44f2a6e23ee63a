from pathlib import Path

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.sources.sample import FILES, fetch_sample, unpack

U_DATA = Path(__file__).parents[3] / "shared/data/ml-100k/u.data"


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "ml-100k"
    folder.mkdir()
    (folder / "ml-100k.user").write_text("mine")
    assert fetch_sample(folder.parent)
    return folder


def test_a_users_file_stays_and_nothing_is_fetched_twice(fetched):
    assert sorted(path.name for path in fetched.iterdir()) == sorted(FILES)
    assert (fetched / "ml-100k.user").read_text() == "mine"
    assert not fetch_sample(fetched.parent)


@pytest.mark.skipif(not U_DATA.exists(), reason="../shared/data/ml-100k is absent")
def test_the_ratings_are_those_of_grouplens(fetched):
    ours = pd.read_csv(fetched / "ml-100k.inter", sep="\t").to_numpy()
    assert (ours == pd.read_csv(U_DATA, sep="\t", header=None).to_numpy()).all()


def test_another_wheel_is_refused(tmp_path):
    (tmp_path / "other.whl").write_bytes(b"PK")
    with pytest.raises(RecmillError, match="SHA-256"):
        unpack(tmp_path / "other.whl", [tmp_path / FILES[0]])
    assert not (tmp_path / FILES[0]).exists()
