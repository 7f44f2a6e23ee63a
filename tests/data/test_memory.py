import gzip
import json
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from pipeline import RecmillError
from pipeline.data import memory
from pipeline.data.log import files_at, read_files
from pipeline.data.memory import get_available_memory
from pipeline.data.reading import footprint, records, tables
from pipeline.data.reading.tables import Layout, peek
from pipeline.errors import MachineError

COLUMNS = {"user": "user", "item": "item"}

LIMITED_READ = """
import resource, sys, psutil
from pathlib import Path
from pipeline import RecmillError
from pipeline.data.log import read_files
from pipeline.data.reading.tables import Layout

memory = psutil.Process().memory_info()
resource.setrlimit(resource.RLIMIT_AS, [memory.vms + 2 * 10**9] * 2)
try:
    read_files([Path(sys.argv[1])], {"user": "user", "item": "item"}, Layout())
except RecmillError as error:
    print(error)
peak_kib = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(int(peak_kib) * 1024 - memory.rss)
"""


@pytest.fixture
def one_megabyte(monkeypatch):
    for module in (memory, footprint):
        monkeypatch.setattr(module, "get_available_memory", lambda: 10**6)


def read_path(path, **layout):
    return read_files([path], COLUMNS, Layout(**layout))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.parametrize(
    ("unit", "cause"), [(b"aaaa", "a line of over 16,777,216 bytes"), (b"a,x\n", "memory avail")]
)
def test_read_files_refuses_a_large_gzip_before_loading_it(tmp_path, unit, cause):
    path = tmp_path / "log.csv.gz"
    # 700 MB: one line, or 175 million rows.
    path.write_bytes(gzip.compress(b"user,item\n") + gzip.compress(unit * 250_000) * 700)
    output = subprocess.check_output([sys.executable, "-c", LIMITED_READ, path], text=True)
    message, allocated_bytes = output.splitlines()
    assert cause in message
    assert int(allocated_bytes) < 300 * 10**6


def write_events(path, row_count):
    events = pd.DataFrame({"user": ["a"] * row_count, "item": "x"})
    writers = {
        ".csv": lambda: events.to_csv(path, index=False),
        ".txt": lambda: path.write_text("a " + "x " * row_count),
        ".json": lambda: events.to_json(path, orient="records"),
        ".jsonl": lambda: events.to_json(path, orient="records", lines=True),
        ".parquet": lambda: events.to_parquet(path),
        ".xlsx": lambda: events.to_excel(path, index=False),
    }
    writers[path.suffix]()
    return "lists" if path.suffix == ".txt" else "table"


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_read_files_refuses_rows_that_exceed_memory_before_parsing(
    tmp_path, one_megabyte, monkeypatch, suffix
):
    path = tmp_path / f"log{suffix}"
    layout = write_events(path, 20_000)
    monkeypatch.setattr(tables, "_sheets", lambda *_: pytest.fail("the file was parsed"))
    with pytest.raises(MachineError, match=f"log{suffix}: the data needs more than"):
        read_path(path, layout=layout)


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_read_files_reads_rows_that_fit(tmp_path, one_megabyte, suffix):
    path = tmp_path / f"log{suffix}"
    assert len(read_path(path, layout=write_events(path, 2000))) == 2000


@pytest.mark.parametrize(("column_count", "measured_row_bytes"), [(2, 75), (3, 114), (5, 177)])
def test_memory_budget_refuses_rows_whose_measured_peak_does_not_fit(
    tmp_path, one_megabyte, column_count, measured_row_bytes
):
    write_events(tmp_path / "log.csv", int(1.1 * 10**6 / measured_row_bytes))
    with pytest.raises(MachineError, match="memory available"):
        footprint.MemoryBudget(column_count).add_file(files_at(tmp_path)[0])


def test_read_files_adds_up_the_rows_of_all_files(tmp_path, one_megabyte):
    for index in range(10):
        write_events(tmp_path / f"{index}.csv", 2000)
    with pytest.raises(MachineError, match="memory available"):
        read_path(tmp_path)


@pytest.mark.parametrize("row", ['a,x,"' + "line\n" * 20 + '"\n', "a,x,\n" + "\n" * 9])
def test_read_files_counts_no_row_for_quoted_or_blank_lines(tmp_path, one_megabyte, row):
    (tmp_path / "log.csv").write_text("user,item,note\n" + row * 2000)
    assert len(read_path(tmp_path)) == 2000


def test_read_files_refuses_a_sparse_sheet_that_exceeds_memory(tmp_path, one_megabyte):
    workbook = openpyxl.Workbook()
    workbook.active.append(["user", "item"])
    workbook.active["Z10000"] = "stray"
    workbook.save(tmp_path / "log.xlsx")
    with pytest.raises(MachineError, match="memory available"):
        read_path(tmp_path)


def test_read_files_refuses_parquet_values_that_expand_past_memory(tmp_path, one_megabyte):
    pd.DataFrame({"user": "a" * 10_000, "item": ["x"] * 500}).to_parquet(tmp_path / "log.parquet")
    with pytest.raises(MachineError, match="memory available"):
        read_path(tmp_path)


def test_parquet_batches_are_bounded_in_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PARQUET_BATCH_BYTES", 10**6)
    path = tmp_path / "log.parquet"
    parquet.write_table(pa.table({"note": ["a" * 10_000] * 500}), path)
    _, *batches = records.parquet_batches(path.read_bytes())
    assert max(map(len, batches)) <= 100
    assert sum(map(len, batches)) == 500


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("read", [read_path, lambda path: peek(files_at(path)[0], Layout(), ())])
def test_readers_refuse_a_row_over_the_line_limit(tmp_path, monkeypatch, suffix, read):
    monkeypatch.setattr(footprint, "MAX_LINE_BYTES", 1000)
    events, path = pd.DataFrame({"user": ["a" * 2000], "item": "x"}), tmp_path / f"log.{suffix}"
    if suffix == "jsonl":
        events.to_json(path, orient="records", lines=True)
    else:
        getattr(events, f"to_{suffix}")(path)
    with pytest.raises(RecmillError, match="of over 1,000 bytes"):
        read(path)


@pytest.mark.parametrize("name", ["log.json", "log.jsonl"])
def test_read_files_reads_a_json_array_on_one_long_line(tmp_path, monkeypatch, name):
    monkeypatch.setattr(footprint, "MAX_LINE_BYTES", 1000)
    (tmp_path / name).write_text(json.dumps([COLUMNS | {"user": "a"}] * 100))
    assert len(read_path(tmp_path)) == 100


@given(st.lists(st.integers(0, 12)), st.sampled_from([b"\n", b"\r", b"\r\n"]), st.integers(1, 30))
def test_check_line_lengths_is_exact_for_any_block_size(lengths, line_end, block_size):
    text = line_end.join(b"a" * length for length in lengths)
    blocks = [text[start : start + block_size] for start in range(0, len(text), block_size)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(footprint, "MAX_LINE_BYTES", 10)
        if max(lengths, default=0) <= 10:
            assert list(footprint.check_line_lengths(blocks)) == blocks
        else:
            with pytest.raises(RecmillError, match="a line of over 10 bytes"):
                list(footprint.check_line_lengths(blocks))


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 900, "memory.current": 500, "memory.stat": "inactive_file 100"}),
        (
            "0::/slice/service",
            {"slice/service/memory.max": "max", "slice/memory.max": 900}
            | {"slice/memory.current": 500, "slice/memory.stat": "anon 9\nactive_file 100"},
        ),
        (
            "3:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1",
            {"memory/memory.limit_in_bytes": 900, "memory/memory.usage_in_bytes": 500}
            | {"memory/memory.stat": "inactive_file 1\ntotal_inactive_file 100"},
        ),
    ],
    ids=["v2", "v2 parent", "v1"],
)
def test_get_available_memory_follows_a_cgroup_limit(tmp_path, membership, files):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert get_available_memory(tmp_path, tmp_path / "membership") == 500
