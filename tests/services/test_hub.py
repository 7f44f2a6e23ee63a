import pandas as pd

import pipeline
from tests.logs import table


def test_the_default_encoder_comes_from_the_hub_and_knows_what_words_mean():
    titles = ["Espresso machine", "Hiking boots", "Coffee beans", "Trekking poles", "Baby bottle"]
    items = pd.DataFrame({"item": list("abcde"), "title": titles})
    model = pipeline.fit(table("barista a", "walker b"), "text", items=items, whitening=0)
    assert [model.recommend(user, k=1).ids for user in ("barista", "walker")] == [["c"], ["d"]]
