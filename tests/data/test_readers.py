import csv
import gzip
import io
import json
import zipfile
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import RecmillError
from pipeline.data import limits
from pipeline.data.members import members
from pipeline.data.reading import delimited
from pipeline.data.reading.tables import SURPLUS, Layout, read_sheets

COLUMNS = {"user": "user id", "item": "item"}
ROWS = [["007", "NA"], ["7", "café"]]
CLEAN = "user id,item\n007,NA\n7,café\n"


def cells_of(path, columns=COLUMNS, **layout):
    (file,) = members(path)
    return pd.concat(read_sheets(file, columns, Layout(**layout), print).values())


def read(path, content, **layout):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return cells_of(path, **layout).drop(columns=SURPLUS).to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "latin-1")),
        CLEAN.replace("\n", "\r\n").strip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "::"),
        CLEAN.replace("\n", ",\n"),
        "userId   item\n  007 NA \n7  café\n",
        "USER_ID ; Item\n007 ; NA\n7 ; café\n",
        "note\titem\tuser id\nx, y\tNA\t007\n\tcafé\t7\n",
        "Orders, March\n\nuser id|item\n\n007|NA\n|\n7|café\n\n",
        "sep=;\nuser id;item;price\n007;NA;1,5\n7;café;2,5\n",
        '"user id", "item"\n"007", "NA"\n"7", "café"\n',
        "user id,item,note\n007,NA\nuser id,item,note\n7,café\n",
        'user id,item,note\n007,NA,"12\n7,café,"two\nlines"\n',
    ],
)
def test_ordinary_files_read_like_a_clean_one(tmp_path, content):
    assert read(tmp_path / "log.csv", content) == ROWS


def test_names_stand_in_for_a_header_that_is_not_there(tmp_path):
    for content in (CLEAN, CLEAN.partition("\n")[2]):
        assert read(tmp_path / "log.csv", content, names=["user id", "item"]) == ROWS


def test_a_named_encoding_is_used(tmp_path):
    content = "user id,item\n1,чай\n".encode("cp1251")
    assert read(tmp_path / "log.csv", content, encoding="cp1251") == [["1", "чай"]]


def test_every_container_gives_the_same_cells(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["User ID", "Item"])
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "log.json", orient="records")
    frame.to_csv(tmp_path / "log.csv.gz", index=False)
    frame.to_csv(tmp_path / "log.csv.zip", index=False)
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"About": ["March"]}).to_excel(book, sheet_name="Notes")
        frame[:1].to_excel(book, sheet_name="First", startrow=2, index=False)
        frame[1:].to_excel(book, sheet_name="Second", startcol=1, index=False)
    for path in tmp_path.iterdir():
        assert cells_of(path)[["user", "item"]].to_numpy().tolist() == ROWS, path


def test_typed_files_keep_long_ids_and_times(tmp_path):
    long_id, moment = 2**60 + 1, datetime(2024, 1, 2, 3, 4, 5)
    frame = pd.DataFrame({"id": pd.array([long_id, None], "Int64"), "float": [1e15, None]})
    frame.assign(at=pd.Timestamp(moment, tz="Asia/Tokyo")).to_parquet(tmp_path / "a.parquet")
    cells = cells_of(tmp_path / "a.parquet", {name: name for name in ("id", "float", "at")})
    assert cells.iloc[0].tolist()[:2] == [str(long_id), str(10**15)]
    assert pd.Timestamp(cells["at"][1]) == pd.Timestamp(moment, tz="Asia/Tokyo")

    lines = [json.dumps({"user": {"id": long_id}, "item": "x"}), '{"user": {"id": "b"}, "item": 7}']
    assert read(tmp_path / "a.jsonl", "\n".join(lines)) == [[str(long_id), "x"], ["b", "7"]]


ids = st.text("ab0 ,;|\t\"'é\n", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(
    st.lists(st.lists(ids, min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(1, 100),
)
def test_any_ids_survive_any_separator_and_batch(tmp_path_factory, rows, separator, quoting, batch):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["user id", "item"], *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BATCH_BYTES", batch)
        assert read(tmp_path_factory.mktemp("read") / "log.csv", text.getvalue()) == rows


@given(st.text('ab,"\\ \n', max_size=40))
def test_no_text_crashes_the_reader(tmp_path_factory, body):
    rows = read(tmp_path_factory.mktemp("read") / "log.csv", f"user id,item\n{body}\nz,z\n")
    assert rows[-1] == ["z", "z"]


def test_a_stray_quote_swallows_no_row(tmp_path):
    content = 'user id\titem\na\t"x\nb\t"Al" Y\nc\t12" pizza\nd\t"say \\"hi\\""\n'
    items = [item for _, item in read(tmp_path / "log.tsv", content)]
    assert items == ['"x', '"Al" Y', '12" pizza', 'say "hi"']


@pytest.mark.parametrize("broken_rows", [1, 9])
def test_a_line_break_in_the_middle_column_is_not_taken_for_two_rows(tmp_path, broken_rows):
    content = "user id,n,item,m,k\n" + '1,2,"two\nlines",3,4\n' * broken_rows + "5,6,x,7,8\n" * 3
    rows = read(tmp_path / "log.csv", content)
    assert rows == [["1", "two\nlines"]] * broken_rows + [["5", "x"]] * 3


def test_rows_keep_their_number_and_a_long_one_is_marked(tmp_path):
    (tmp_path / "log.csv").write_text("Title\nuser id,item,note\na,x,\n\n,,kept\nb,y,1,2,3\n")
    cells = cells_of(tmp_path / "log.csv")
    assert cells.index.tolist() == [3, 5, 6]
    assert cells[SURPLUS].tolist() == [False, False, True]


def test_one_user_a_line(tmp_path):
    (tmp_path / "train.txt").write_text("a x y\n\nb\n(c,z)\tw\n")
    cells = cells_of(tmp_path / "train.txt", {"user": "user", "item": "item"}, layout="lists")
    assert cells[["user", "item"]].to_numpy().tolist() == [["a", "x"], ["a", "y"], ["c", "w"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "usr,item\na,x\n", "a.csv: unknown column 'user id'; did you mean 'usr'"),
        ("a.csv", "user id,Item,ITEM\na,x,y\n", "more than one column"),
        ("a.csv", b"\x00\x01\x02" * 9, "not plain text"),
        pytest.param("a.csv", "a," * 3000, "over 2,000 columns", id="wide"),
        ("a.parquet", CLEAN, "not whole Parquet"),
        ("a.xlsx", CLEAN, "not a workbook"),
        ("a.zip", CLEAN, "cannot be unpacked"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be unpacked"),
    ],
)
def test_a_bad_file_gets_its_cause(tmp_path, name, content, cause):
    with pytest.raises(RecmillError, match=cause):
        read(tmp_path / name, content)


def test_size_is_limited_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "bytes", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CLEAN * 100)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 100))
    for path in tmp_path.iterdir():
        with pytest.raises(RecmillError, match="over 1,000 bytes"):
            cells_of(path)


@pytest.mark.parametrize("content", ['[\n{"user id": "a", "item": "x"},\n]', '[{"user id": "a", '])
def test_read_sheets_names_a_json_syntax_error(tmp_path, content):
    with pytest.raises(RecmillError, match=r"not valid JSON: .* line \d"):
        read(tmp_path / "log.json", content)


def test_read_sheets_reads_an_empty_json_list_as_no_rows(tmp_path):
    assert read(tmp_path / "log.json", "[]") == []
