import openpyxl
import pytest

from pipeline.data.log import files_at, read_log
from pipeline.data.reading.tables import Layout, peek
from pipeline.data.settings import DataSettings

pytestmark = pytest.mark.usefixtures("in_folder")

SETTINGS = {"events": "data", "columns": {"user": "user", "item": "item"}, "ties": "basket"}


def add_sheet(workbook, name, rows, merged_ranges=(), state="visible"):
    sheet = workbook.create_sheet(name)
    for row in rows:
        sheet.append(row)
    for merged_range in merged_ranges:
        sheet.merge_cells(merged_range)
    sheet.sheet_state = state


def read_workbook(workbook):
    workbook.save("data/log.xlsx")
    return read_log(DataSettings.parse(SETTINGS))


def get_pairs(log):
    return log.rows[["user", "item"]].astype("str").fillna("-").sum(axis=1).tolist()


def test_read_log_applies_a_merged_value_to_its_rows_only():
    workbook = openpyxl.Workbook()
    rows = [[], [None, "user", "item"], [None, "a", "x"], [None, None, "y"], [None, None, "z"]]
    add_sheet(workbook, "Orders", [*rows, [None, 7, "x"], [None, None, "y"]], ["B3:B4", "B6:B7"])
    assert get_pairs(read_workbook(workbook)) == ["ax", "ay", "-z", "7x", "7y"]


def test_read_log_takes_no_event_from_merged_titles_and_headers():
    workbook = openpyxl.Workbook()
    rows = [["Orders"], ["user", "item"], [], ["March"], ["a", "x"]]
    add_sheet(workbook, "Orders", rows, ["A1:B1", "A2:A3", "B2:B3", "A4:B4", "F8:G9"])
    assert get_pairs(read_workbook(workbook)) == ["ax"]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_read_log_skips_and_reports_a_hidden_sheet(state):
    workbook = openpyxl.Workbook()
    add_sheet(workbook, "Old", [["user", "item"], ["b", "y"]], state=state)
    add_sheet(workbook, "Orders", [["user", "item"], ["a", "x"]])
    log = read_workbook(workbook)
    assert get_pairs(log) == ["ax"]
    assert log.notes == ["sheet 'Old' of log.xlsx is not read: it is hidden"]


def test_peek_ignores_a_larger_hidden_sheet():
    workbook = openpyxl.Workbook()
    add_sheet(workbook, "Old", [["user", "item"], *[["b", "y"]] * 5], state="hidden")
    add_sheet(workbook, "Orders", [["user", "item"], ["a", "x"]])
    workbook.save("data/log.xlsx")
    (file,) = files_at(DataSettings.parse(SETTINGS).events)
    assert peek(file, Layout(), {"user", "item"})[0].to_numpy().tolist() == [["a", "x"]]
