import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.answering.titles import Titles

# In order of popularity, with each expected match after the titles that could displace it.
CATALOG = {
    "1": "Silence of the Lambs, The (1991)",
    "2": "Lord of Illusions (1995)",
    "3": "Jules and Jim (Jules et Jim) (1961)",
    "4": "It's a Wonderful Life (1946)",
    "5": "Who Framed Roger Rabbit? (1988)",
    "6": "Godfather: Part II, The (1974)",
    "7": "Aliens (1986)",
    "8": "Alive (1993)",
    "13": "Dirty Harry (1971)",
    "20": "E.T. the Extra-Terrestrial (1982)",
    "21": "Lord of the Rings: The Two Towers, The (2002)",
    "22": "Godfather, The (1972)",
    "23": "It (2017)",
    "24": "Who, The",
    "25": "The The",
    "26": "Amélie",
    "27": "Spider-Man (2002)",
    "28": "Shawshank Redemption, The (1994)",
    "29": "Alien (1979)",
    "30": "Sabrina (1995)",
    "31": "Sabrina (1954)",
    "32": "Apollo 13 (1995)",
    "33": "I, Robot (2004)",
    "34": "A.I. Artificial Intelligence (2001)",
    "35": "Star Wars: Episode IV - A New Hope (1977)",
    "40": "Die Straße",
    "41": "Smørrebrød",
    "42": "Брат",
    "43": "千と千尋の神隠し",
    "44": "기생충",
    "45": "शोले",
    "46": "Οδυσσέας",
    "50": "C#",
    "51": "C++",
    "52": "!!!",
    "60": "Filter for KT-1234",
    "KT-1234": "Kettle",
    "AB-1234": None,
    "AB1299": None,
}


def search_ids(text, catalog=CATALOG, allowed=None):
    ids = pd.Index(list(catalog))
    codes, _ = Titles(np.array(list(catalog.values()), object), ids).matches(text, allowed)
    return ids[codes].tolist()


@pytest.mark.parametrize(
    ("text", "expected_id"),
    [
        ("E.T.", "20"),
        ("ET", "20"),
        ("et extra terrestrial", "20"),
        ("A.I.", "34"),
        ("spiderman", "27"),
        ("its a wonderful life", "4"),
        ("the lord of the rings", "21"),
        ("two towers lord", "21"),
        ("the godfather", "22"),
        ("godfather 2", "6"),
        ("godf", "6"),
        ("It", "23"),
        ("The Who", "24"),
        ("the the", "25"),
        ("alien", "29"),
        ("sabrina 1954", "31"),
        ("amelie 2001", "26"),
        ("star wars new hope movie", "35"),
        ("strasse", "40"),
        ("smorrebrod", "41"),
        ("БРАТ", "42"),
        ("神隠", "43"),
        ("기생", "44"),
        ("शोले", "45"),
        ("ΟΔΥΣΣΕΑΣ", "46"),
        ("c++", "51"),
        ("!!!", "52"),
        ("kt-1234", "KT-1234"),
        ("ab1234", "AB-1234"),
        ("AB-1299", "AB1299"),
        ("13", "32"),
        ("alein", "29"),
        ("teh godfater", "22"),
        ("shawshenk redemtoin", "28"),
        ("spidermna", "27"),
    ],
)
def test_search_ranks_the_intended_title_first(text, expected_id):
    assert search_ids(text)[0] == expected_id


@pytest.mark.parametrize(
    "text", ["", " ", "?", "asdfgh", "the zzzz of", "harry potter", "AB-1235", "war of the worlds"]
)
def test_search_finds_no_unrelated_title(text):
    assert search_ids(text) == []


def test_search_does_not_match_on_stop_words_alone():
    assert search_ids("lord of the rings") == ["21"]


def test_search_skips_corrections_for_a_known_word():
    assert search_ids("alive", {"1": "Olive", "2": "Alive"}) == ["2"]


def test_search_breaks_ties_by_popularity():
    assert search_ids("sabrina") == ["30", "31"]


def test_search_omits_items_that_are_not_allowed():
    allowed = ~np.isin(list(CATALOG), ["KT-1234", "30"])
    assert search_ids("KT-1234", allowed=allowed) == ["60"]
    assert search_ids("Sabrina (1995)", allowed=allowed) == ["31"]


def test_search_finds_a_title_beyond_the_popular_ones(monkeypatch):
    monkeypatch.setattr("pipeline.answering.titles._POPULAR_COUNT", 2)
    assert search_ids("the godfather") == ["22", "6"]


@pytest.mark.parametrize("text", ["x" * 1_000_000, "ﷺ" * 200, "\ud800"], ids=len)
def test_search_accepts_extreme_text(text):
    assert search_ids(text) == []


@given(st.text(min_size=1).map(str.strip).filter(bool))
def test_search_finds_any_title_typed_exactly(title):
    assert search_ids(title, {"new": title} | CATALOG)[0] == "new"
