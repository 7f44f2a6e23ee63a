from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from pipeline.data.log import read_log
from tests.data.source_helpers import read_items, refresh_events
from tests.onboarding.commands import init

pytestmark = pytest.mark.usefixtures("in_folder")

EVENTS = pd.DataFrame(
    {"user": f"u{row % 50}", "item": f"i{row % 20}", "date": f"2024-05-{row // 300 + 1:02}"}
    for row in range(3000)
)


def test_init_reads_every_row_of_a_hive_dataset():
    EVENTS.to_parquet("lake", partition_cols=["date"], max_rows_per_file=90, row_group_size=90)
    _, settings = init("lake")
    with chdir("shop"):
        rows = read_log(settings.data).rows
    assert rows["time"].value_counts().tolist() == [300] * 10


def test_init_prefers_a_time_column_to_the_partition_date():
    events = EVENTS.assign(created_at=EVENTS["date"] + " 10:30:00")
    events.to_parquet("lake", partition_cols=["date"])
    assert init("lake")[1].data.columns.time == "created_at"


def test_read_log_takes_a_partition_value_only_if_the_file_lacks_the_column():
    for name, text in {"x": "user,time\nu,1\n\n", "y": "user,item,time\nu,z,1\n"}.items():
        Path(f"lake/item={name}").mkdir(parents=True)
        Path(f"lake/item={name}/a.csv").write_text(text)
    refresh_events("lake")
    assert read_items() == "xz"
