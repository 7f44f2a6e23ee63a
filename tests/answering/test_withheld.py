import pytest
from ruamel.yaml import YAML

import pipeline
from tests.shop import shop

SOME = ["i1", "i2", "i3", "i4"]


@pytest.fixture
def shown(tmp_path):
    shop().save(tmp_path / "artifacts/champion")

    def under(stock=None, **availability):
        serving = {}
        if stock is not None:
            (tmp_path / "stock.csv").write_text(stock)
            serving["availability"] = {
                "path": "stock.csv",
                "id": "sku",
                "column": "in stock",
                **availability,
            }
        YAML().dump({"serving": serving}, tmp_path / "params.yaml")
        return sorted(pipeline.champion(tmp_path).recommend(allow=SOME).ids)

    return under


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_block_list_as_people_save_it(shown, tmp_path, encoding):
    assert shown() == SOME
    (tmp_path / "blocked.txt").write_text(' i1 \r\n\r\n"i3",recalled\r\nunknown', encoding)
    assert shown() == ["i2", "i4"]


@pytest.mark.parametrize(
    "stock",
    [
        "sku,in stock\ni1,yes\ni2,no\ni3,TRUE\n",
        "Stock\n\nSKU;In_Stock\ni1;12\ni2;0\ni3;0\ni3;1,5\n",
        "sku,in stock\ni1,In stock\ni2,\ni3,x\n",
    ],
)
def test_availability_as_shops_write_it(shown, stock):
    assert shown(stock) == ["i1", "i3"]
    assert shown(stock, unlisted=True) == ["i1", "i3", "i4"]


@pytest.mark.parametrize(
    ("stock", "settings", "message"),
    [
        ("sku,in stock\ni1,soon\n", {}, "row 2: is 'soon' available"),
        ("sku,in stock\n1,yes\n", {}, "none of the model's items"),
        ("sku,stocked\ni1,yes\n", {}, "did you mean 'stocked'"),
        ("", {"path": "lost.csv"}, "lost.csv, which says what is available, is missing"),
    ],
)
def test_what_is_unclear_is_refused(shown, stock, settings, message):
    with pytest.raises(pipeline.RecmillError, match=message):
        shown(stock, **settings)
