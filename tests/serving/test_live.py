from dataclasses import replace

import numpy as np
import pytest

from pipeline.answering.withheld import Withholding
from pipeline.recommender import Recommender
from pipeline.serving.live import Live
from pipeline.serving_files import BLOCKED, CHAMPION
from tests.shop import shop


def settled(live):
    """A change is taken up once it has stood still."""
    live.refresh()
    live.refresh()
    return live.served


def with_scores_that_are_no_numbers():
    contents = shop(version="2").contents
    own = replace(
        contents.own_route,
        scorer=replace(contents.own_route.scorer, weights=np.full((120, 120), np.nan)),
    )
    Recommender(replace(contents, routes=[own, *contents.routes[1:]])).save(CHAMPION)


def truncated():
    shop(version="2").save(CHAMPION)
    (CHAMPION / "weights.safetensors").write_bytes(b"half")


@pytest.mark.parametrize("damage", [truncated, with_scores_that_are_no_numbers])
def test_a_broken_model_is_refused_and_the_next_good_one_is_taken(live, connect, damage):
    damage()
    assert settled(live).label["version"] == "1"
    assert list(connect().get("model").json()["refused"]) == ["champion"]
    shop("als", version="3").save(CHAMPION)
    assert settled(live).model.recommend("u0").source == "als"
    assert (live.served.label["version"], live.refusals) == ("3", {})


def test_rules_take_effect_at_once_and_outlast_a_swap_and_a_broken_file(live, tmp_path):
    def shown():
        return sorted(settled(live).model.recommend(allow=["i1", "i2", "i3"]).ids)

    (stock := tmp_path / "stock.csv").write_text("sku,left\ni1,0\ni2,1\ni3,1\n")
    live = Live(CHAMPION, Withholding(availability={"path": stock, "id": "sku", "column": "left"}))
    assert shown() == ["i2", "i3"]
    stock.write_text("oops")
    BLOCKED.write_text("i2\n")
    assert shown() == ["i3"]
    shop("als", version="2").save(CHAMPION)
    assert shown() == ["i3"]
    stock.write_text("sku,left\ni1,4\ni2,1\n")
    BLOCKED.unlink()
    assert (shown(), live.refusals) == (["i1"], {"blocked.txt": "it is gone"})
    BLOCKED.write_text("")
    assert (shown(), live.refusals) == (["i1", "i2"], {})
    assert live.served.model.rank(["i1", "i3", "unlisted"]).unranked == []


def test_rules_version_follows_the_set_of_withheld_items(live, connect):
    versions = []
    for block_list in ("", "i1\n", "i2\n", "unknown\ni1\n"):
        BLOCKED.write_text(block_list)
        settled(live)
        versions.append(connect().get("model").json()["rules_version"])
    assert len(set(versions[:3])) == 3
    assert versions[3] == versions[1]
