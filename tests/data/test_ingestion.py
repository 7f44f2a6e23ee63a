from pathlib import Path

import pandas as pd
import pytest

from pipeline import RecmillError
from pipeline.data.ingestion import as_events
from pipeline.data.log import read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.settings import DataSettings, MetadataFile
from tests.logs import shop_log

pytestmark = pytest.mark.usefixtures("in_folder")

COLUMNS = {"user": "who", "item": "what", "time": "when", "weight": "n"}


def settings_for(*rows, header="who,what,when,n", **extra):
    Path("data/log.csv").write_text("\n".join([header, *rows]))
    return DataSettings.parse(
        {"events": "data/log.csv", "columns": COLUMNS, "ties": "basket"} | extra
    )


def events_for(*rows, **extra):
    settings = settings_for(*rows, **extra)
    return as_events(read_log(settings).rows, settings)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("b,,2024-01-02,1", "it has no item"),
        ("b,y,,1", "it has no time"),
        ("b,y,1024-01-02,1", "its time is not a date"),
        ("b,y,2024-01-02,many", "its weight is not a number"),
        ("b,9.78E+12,2024-01-02,1", "a spreadsheet rounded its item"),
        ("b,y,2024-01-02,1,5", "it has more cells than the header"),
    ],
)
def test_an_unusable_row_is_set_aside_with_its_reason(row, reason):
    log = read_log(settings_for("a,x,2024-01-01,n/a", row, "a,y,2024-01-01,"))
    assert log.rows["row"].tolist() == [2, 4]
    ((file, number, why, *cells),) = log.set_aside.fillna({"item": "", "time": ""}).to_numpy()
    assert (file, number, cells) == ("data/log.csv", 3, row.split(",")[:4])
    assert why.startswith(reason)


def test_a_pair_of_stray_quotes_swallows_no_rows_and_a_note_may_span_lines():
    rows = ['a,x,1,1,"Big', "b,y,2,1,", 'c,z,3,1,12"', 'd,x,4,1,"Good\n1, 2, 3, or 4, all fit"']
    events = events_for(*rows, header="who,what,when,n,note")
    assert "".join(events["user"]) == "abcd"
    with pytest.raises(RecmillError, match="item in row 2 spans lines"):
        events_for('a,"x\ny",1,1')


def test_a_null_order_id_is_no_order_and_a_null_hides_no_spreadsheets_decimals():
    rows = ["7.0,x,1,1,NULL", "7.0,y,2,1,NULL", "7.0,z,3,1,0", "7.0,x,4,1,0", "nan,x,1,1,o"]
    events = events_for(*rows, header="who,what,when,n,id", columns=COLUMNS | {"basket": "id"})
    assert events["step"][events["user"] == "7"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("status", "weights"), [("ok", [0, 0, 1]), ("", [0, 1, 1])])
def test_a_status_on_every_orders_first_line_alone_holds_for_its_others(status, weights):
    rows = ["a,x,1,1,o1,void", "a,y,1,1,o1,", f"a,z,2,1,o2,{status}"]
    settings = {"columns": COLUMNS | {"basket": "id"}, "outcomes": {"end": {"void": 0}}}
    events = events_for(*rows, header="who,what,when,n,id,end", **settings)
    assert events["weight"].tolist() == weights


def test_a_date_and_a_time_of_day_in_two_columns():
    columns = COLUMNS | {"clock": "at"}
    events = events_for("a,x,1970-01-03,1,00:01", header="who,what,when,n,at", columns=columns)
    assert events["time"].tolist() == [2 * 86_400 + 60]


def test_a_guest_is_a_visitor_by_their_order_or_else_nobody():
    rows = ["Guest,x,1,1,o1", "guest,y,1,1,o1", ",z,2,1,o2", "0,z,3,1,", "NA,z,3,1,o3"]
    columns = COLUMNS | {"basket": "order"}
    events = events_for(*rows, header="who,what,when,n,order", columns=columns, guests=["guest", 0])
    assert events["user"].astype("str").fillna("-").tolist() == [
        "-",
        *["(guest) o1"] * 2,
        "(guest) o2",
        "NA",
    ]


def test_ratings_and_outcomes_become_weights():
    rows = ["a,p,1,2,5,ok", "a,q,2,2,2,ok", "a,r,3,,0,Half", "a,s,4,2,,BACK", "a,t,5,2,5,test"]
    events = events_for(
        *rows,
        header="who,what,when,n,stars,end",
        columns=COLUMNS | {"rating": "stars"},
        min_rating=3,
        unrated=0,
        outcomes={"end": {"half": 0.5, "back": "return", "test": "drop"}},
    )
    assert dict(zip(events["item"], events["weight"], strict=True)) == {
        "p": 2,
        "q": 0,
        "r": 0.5,
        "s": -2,
    }


def test_a_return_under_its_purchases_order_id_keeps_its_own_time():
    rows = ["a,x,1,1,first", "a,y,2,1,second", "a,x,3,-1,first"]
    events = events_for(
        *rows, header="who,what,when,n,order", columns=COLUMNS | {"basket": "order"}
    )
    assert events[["item", "step"]].to_numpy().tolist() == [["x", 0], ["y", 1], ["x", 2]]


def test_hour_and_weekday_are_local():
    context = ["time.hour", "time.weekday"]
    events = events_for("a,x,2024-01-01T23:30:00Z,1", context=context, timezone="Asia/Kolkata")
    assert events.filter(like="context:").to_numpy().tolist() == [["5", "tuesday"]]


@pytest.mark.parametrize("name", ["n", "End", "what"])
def test_what_is_known_only_afterwards_cannot_be_context(name):
    with pytest.raises(RecmillError, match=f"known only after the event; previous_event.{name}"):
        settings_for(outcomes={"end": {}}, context=[name])


def test_a_sample_is_of_whole_histories_and_follows_its_seed():
    rows = shop_log().assign(n=1).to_csv(index=False, header=False).split()
    first, again, other = (events_for(*rows, sample_users=20, sample_seed=n) for n in (0, 0, 1))
    assert first["user"].astype("str").value_counts().tolist() == [12] * 20
    assert first.equals(again)
    assert set(first["user"]) != set(other["user"])
    share, grown = (set(events_for(*part, sample_users=0.3)["user"]) for part in (rows[:900], rows))
    assert share < grown
    assert len(grown) == pytest.approx(45, abs=15)


def test_k_core_cuts_the_whole_log():
    events = events_for("a,x,1,1", "a,y,2,1", "b,x,1,1", "b,y,2,1", "b,z,3,1", k_core=2)
    assert set(events["item"]) == {"x", "y"}


def test_metadata_of_every_kind_through_a_links_file():
    Path("data/links.csv").write_text("ours,theirs\nx,007\ny,8\n")
    Path("data/items.csv").write_text(
        "id;name;tags;old;new;about;price\n"
        "tt7;Old;;;;;\n"
        "tt7;New;a | b;1;1;Some words;1,5\n"
        """tt8;Y;[{'id': 1, 'name': "it's"}, {'id': 2, 'name': 'c'}];0;0;;n/a\n"""
        "tt9;Unlinked;;;;;\n"
        ";Nameless;;;;;\n"
    )
    file = MetadataFile(
        path="data/items.csv",
        id="id",
        title="name",
        categories=["tags"],
        flags={"age": ["old", "new"]},
        text=["about"],
        numbers=["price"],
        links={"path": "data/links.csv", "id": "ours", "key": "theirs"},
        ignore_prefix="(tt)?0*",
    )
    table, set_aside = read_metadata(file, "item", pd.Series(["x"]))
    assert [row.dropna().to_dict() for _, row in table.iterrows()] == [
        {"item": "x", "title": "New", "text:about": "Some words", "number:price": 1.5}
        | {"category:tags": "a|b", "category:age": "old|new"},
        {"item": "y", "title": "Y", "category:tags": "it's|c"},
    ]
    assert set_aside["reason"].tolist() == ["it has no item"]


@pytest.mark.parametrize(("rating", "expected"), [('"4,5"', 1200), ("4.5", 1.2)])
def test_read_log_applies_a_decimal_comma_to_every_column(rating, expected):
    columns = COLUMNS | {"rating": "stars"}
    settings = settings_for(
        f"a,x,1,1.200,{rating}", header="who,what,when,n,stars", columns=columns
    )
    assert read_log(settings).rows["weight"].tolist() == [expected]
