import json
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.ingestion import as_events
from pipeline.data.log import read_log
from pipeline.data.splits import split
from tests.logs import DAY, ORDER_COLUMNS, orders, shop_log
from tests.onboarding.commands import init, recmill

ROOT = Path(__file__).parents[2]
ORDERS = orders(days=20)


def events_in(folder, params):
    with chdir(folder):
        return as_events(read_log(params.data).rows, params.data).drop(columns=["file", "row"])


def test_an_export_becomes_a_project_from_this_ones_files():
    said, params = init(ORDERS, folder="My Shöp 2")
    assert params.name == "my-shop-2"
    assert params.data.columns.model_dump(exclude_none=True) == ORDER_COLUMNS
    assert (params.data.ties, params.data.items.title) == ("basket", "Product Name")
    assert (params.source["events"].mode, params.training.repeats) == ("snapshot", False)
    assert "leave-one-out: there are too few users" in said
    for name in ("dvc.yaml", "bentofile.yaml"):
        assert Path("My Shöp 2", name).read_bytes() == (ROOT / name).read_bytes()


def test_without_data_it_is_the_sample():
    recmill("init", "recmill")
    assert Path("recmill/params.yaml").read_text() == (ROOT / "params.yaml").read_text()


def test_nothing_is_overwritten_and_a_failure_leaves_nothing():
    Path("shop").mkdir()
    Path("shop/.gitignore").write_text("mine")
    init(ORDERS)
    assert Path("shop/.gitignore").read_text().startswith("mine\n")
    before = Path("shop/params.yaml").read_text()
    with pytest.raises(RecmillError, match="overwrites nothing"):
        recmill("init", "shop")
    assert Path("shop/params.yaml").read_text() == before
    with pytest.raises(RecmillError, match="did you mean 'ease'"):
        init(ORDERS, "--models", "eaze", folder="other")
    assert not Path("other").exists()


def test_ordinary_files_give_the_project_that_a_clean_one_gives():
    clean = events_in("shop", init(ORDERS)[1])
    times = pd.to_datetime(ORDERS["Order Date"])
    european = ORDERS.assign(
        Quantity=ORDERS["Quantity"] * 1.0, **{"Order Date": times.dt.strftime("%d/%m/%Y %H:%M")}
    )
    text = european.rename(columns=lambda name: f" {name.upper()} ").to_csv(
        sep=";", decimal=",", index=False
    )
    Path("a.csv").write_text(f"Orders, März\n\n{text}\n;;;\n", "latin-1", newline="\r\n")
    in_ms = ORDERS.assign(**{"Order Date": times.astype("datetime64[ms]").astype("int64")})
    in_ms.to_csv("b.txt", sep="\t", encoding="utf-16", index=False)
    ORDERS.assign(**{"Order Date": times}).to_excel("c.xlsx", startrow=2, index=False)
    zoned = ORDERS.assign(**{"Order Date": times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")})
    zoned.to_parquet("d.parquet")
    zoned.to_csv("e.csv.gz")
    ORDERS.to_json("f.jsonl", orient="records", lines=True)
    apart = ORDERS.assign(**{"Order Date": times.dt.date, "Time": times.dt.time})
    apart.to_csv("g.csv", index=False)
    with closing(sqlite3.connect("h.sqlite")) as database:
        ORDERS.to_sql("order lines", database)
        ORDERS[["Customer ID"]].to_sql("customers", database)
    for path in sorted(Path().glob("?.*")):
        params = init(path, folder=f"from {path}")[1]
        assert events_in(f"from {path}", params).equals(clean), path
        assert params.data.day_first == (True if path.name == "a.csv" else None)


def test_columns_are_found_by_place_where_there_is_no_header():
    log = shop_log().assign(stars=lambda log: log.index % 5 + 1)[["user", "item", "stars", "time"]]
    log.to_csv("log.txt", sep=" ", header=False, index=False)
    said, params = init("log.txt")
    assert params.data.names == ["user", "item", "rating", "time"]
    assert "1,800 rows" in said
    params = init("log.txt", "--user-column", 2, "--rating-column", "none", folder="other")[1]
    assert params.data.names == ["item", "user", "weight", "time"]


@pytest.mark.parametrize(
    ("change", "option", "message"),
    [
        (
            lambda log: log.rename(columns={"Customer ID": "Kunde"}),
            "--user-column=kunde",
            "Kunde: 'c340",
        ),
        (
            lambda log: log.assign(user_id="x"),
            "--user-column=Customer ID",
            "'Customer ID' or 'user_id'",
        ),
        (
            lambda log: log.assign(**{"Order Date": [f"0{n % 9 + 1}/02/2024" for n in log.index]}),
            "--set=data.day_first=true",
            "day or its month",
        ),
        (
            lambda log: log.assign(item_no=log.groupby("Order ID").cumcount() + 1),
            "--item-column=SKU",
            "'item_no' or 'SKU'",
        ),
        (
            lambda log: log.assign(SKU=log["SKU"].mask(log.index < 99)),
            "--set=validation.max_unusable=0.1",
            "it has no item",
        ),
    ],
)
def test_when_unsure_it_names_the_cause_and_the_option(change, option, message):
    with pytest.raises(RecmillError, match=message) as error:
        init(change(ORDERS))
    assert option.removeprefix("--set=").partition("=")[0] in str(error.value)
    assert not Path("shop").exists()
    init(change(ORDERS), option)


def test_the_temporal_windows_are_the_shortest_that_hold_1000_users():
    params = init(orders(days=60, users=5000, a_day=300))[1]
    events = events_in("shop", params)
    parts = split(events, params.split, "basket")
    newest = events["time"].max()
    for part, days, end in (
        (parts.test, params.split.test_days, newest),
        (parts.validation, params.split.validation_days, newest - params.split.test_days * DAY),
    ):
        assert (
            part["user"].nunique()
            >= 1000
            > part["user"][part["time"] > end - (days - 1) * DAY].nunique()
        )


def test_other_splits_say_why():
    assert (
        "of the events would go to two temporal" in init(orders(days=20, users=5000, a_day=300))[0]
    )
    said, params = init(ORDERS.drop(columns="Order Date"), folder="undated")
    assert "random: the events have no order" in said
    assert list(params.variants) == ["ease", "gf-cf", "als", "item-knn", "popularity"]
    assert params.blend.retrievers == ["ease", "gf-cf", "als"]
    params = init("orders.csv", "--split", "leave-one-out", "--models", "ease, fm", folder="told")[
        1
    ]
    assert (params.data.rows_in_order, list(params.variants)) == (True, ["ease", "fm"])
    assert not params.blend.retrievers
    asked = init("orders.csv", "--models", "ease,als,blend", folder="blended")[1]
    assert list(asked.variants) == asked.blend.retrievers == ["ease", "als"]


def test_repeats_guests_and_feedback_are_found():
    log = ORDERS.assign(
        SKU=ORDERS["SKU"].str[-1], Type="sale", Status="sent", Rating=ORDERS.index % 10 + 1
    )
    log.loc[:300, "Customer ID"], log.loc[301:303, "Customer ID"] = "0", ["Guest", "NA", "-1"]
    log.loc[400:420, "Status"] = "Cancelled"
    returns = log[500:520].assign(Type="Return", **{"Order Date": "2024-03-20"})
    params = init(pd.concat([log, returns]))[1]
    assert params.training.repeats
    assert (params.data.guests, params.data.min_rating) == (["0", "guest"], 6)
    assert params.data.outcomes == {"Type": {"return": "return"}, "Status": {"cancelled": 0}}


def test_a_cancelled_order_of_a_repeat_buyer_is_no_return_and_a_return_needs_no_purchase():
    log = ORDERS.assign(SKU=ORDERS["SKU"].str[2], Type="sale", Status="sent")
    log.loc[2000::9, "Status"], log.loc[:9, "Type"] = "cancelled", "return"
    outcomes = init(log)[1].data.outcomes
    assert outcomes == {"Type": {"return": "return"}, "Status": {"cancelled": 0}}


def test_an_order_name_unix_seconds_and_wrapped_records_are_recognised():
    seconds = pd.to_datetime(ORDERS["Order Date"]).astype("datetime64[s]").astype("int64")
    log = ORDERS[["Customer ID", "SKU"]].assign(Name="#" + ORDERS["Order ID"], event_ts=seconds)
    log.insert(0, "Store", "#1")
    Path("a.json").write_text(json.dumps({"count": len(log), "orders": log.to_dict("records")}))
    columns = init("a.json")[1].data.columns
    assert (columns.basket, columns.time) == ("Name", "event_ts")


def test_three_ids_with_no_header_and_a_mixed_folder_get_their_option_named():
    Path("in").mkdir()
    ORDERS.drop(columns="Product Name").to_csv("in/a.csv", header=False, index=False)
    with pytest.raises(RecmillError, match="--user-column"):
        init("in")
    ORDERS.to_csv("in/a.csv", index=False)
    ORDERS[["SKU", "Product Name"]].to_csv("in/b.csv", index=False)
    with pytest.raises(RecmillError, match="--files PATTERN"):
        init("in")


def test_what_the_user_sets_stands():
    rated = ORDERS.assign(Rating=ORDERS.index % 5 + 1)
    said, params = init(
        rated, "--set=data.min_rating=2", "--set=training.repeats=true", "--mode=append"
    )
    assert (params.data.min_rating, params.training.repeats) == (2, True)
    assert params.source["events"].mode == "append"
    assert "below 2" in said


def test_metadata_is_sorted_into_kinds():
    skus = ORDERS["SKU"].unique()
    about = {"Code": skus, "Name": "x" + skus, "Aisle": "a", "Price": 1.5, "Blurb": "It is " + skus}
    pd.DataFrame(about).assign(image_url=skus).to_excel("items.xlsx", index=False)
    people = {"id": ["c1", "c2"], "Full name": ["A B", "C D"], "Age": [30, 40], "Country": "NZ"}
    pd.DataFrame(people).to_csv("people.csv", index=False)
    data = init(ORDERS, "--items", "items.xlsx", "--users", "people.csv")[1].data
    assert data.items.model_dump(exclude_defaults=True, exclude={"path"}) == {
        "id": "Code",
        "title": "Name",
        "categories": ["Aisle"],
        "numbers": ["Price"],
        "text": ["Blurb"],
    }
    assert (data.users.numbers, data.users.categories, data.users.text) == (
        ["Age"],
        ["Country"],
        [],
    )
    with pytest.raises(RecmillError, match="has none of the events' items"):
        init(ORDERS, "--items", "people.csv", folder="other")


def test_a_large_catalogue_gets_variants_that_fit():
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"user": rng.integers(999, size=40_000), "item": rng.integers(10**5, size=40_000)}
    )
    variants = init(log)[1].variants
    assert list(variants) == ["gf-cf", "als", "item-knn", "popularity"]
    variants = init(log.assign(time=log.index + 1.7e9), folder="dated")[1].variants
    assert variants["sasrec"].settings["loss"] == "in-batch"


def test_explore_counts_rows_as_they_were_read_and_draws_them(web):
    folder, url = web
    rows = [
        "a,x,2024-01-01,5",
        "a,x,2024-01-02,4",
        "b,y,2024-01-11,4",
        ",y,2024-01-02,1",
        "c,z,never,1",
    ]
    (folder / "log.csv").write_text("\n".join(["who,item,time,rating", *rows]))
    figures = json.loads(recmill("explore", f"{url}/log.csv", "--user-column", "who", "--json"))
    assert (figures["events"], figures["users"], figures["items"]) == (5, 3, 3)
    assert (figures["unusable_rows"], figures["days"], figures["repeat_share"]) == (1, 10, 0.25)
    assert figures["density"] == pytest.approx(1 / 3)
    assert [path.name for path in Path().iterdir()] == ["web"]

    assert "long tail" in recmill("explore", folder, "--user-column", "who")
    page = Path("recmill-explore.html").read_text()
    assert page.count("<svg") == 4
    assert "<title>4: 2</title>" in page
    assert "http" not in page.replace("http-equiv", "")


def test_fetch_refuses_what_is_not_the_release(web):
    (web[0] / "ml-1m.zip").write_text("something else")
    with pytest.raises(RecmillError, match="sha256 checksum"):
        recmill("fetch", "ml-1m", "--mirror", web[1])
    with pytest.raises(RecmillError, match="did you mean 'ml-1m'"):
        recmill("fetch", "ml1m", "--mirror", web[1])
    assert [path.name for path in Path().iterdir()] == ["web"]


def test_a_column_of_stock_is_followed_and_is_no_feature():
    log = orders(days=3)
    skus = log["SKU"].drop_duplicates().to_frame()
    skus.assign(Brand="b", **{"In stock": ["no", "no", *["yes"] * (len(skus) - 2)]}).to_csv(
        "skus.csv", index=False
    )
    said, params = init(log, "--items", "skus.csv")
    assert "and not shown: 2" in said
    assert params.data.items.categories == ["Brand"]
    assert (params.serving.availability.path.name, params.serving.availability.column) == (
        "skus.csv",
        "In stock",
    )
