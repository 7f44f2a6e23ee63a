"""Create a project with the `recmill` command, and record its state in `expected.json`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pipeline

from .calls import record_call

USER_COUNT = 150
ITEM_COUNT = 48
CATEGORIES = ["Tea", "Tools", "Toys", "Books"]
ORDERS_PER_DAY = 20
# The days of each rolling export. The project has not received the last one.
EXPORT_DAYS = [range(0, 24), range(8, 27), range(12, 30)]
# Version 1 is underfitted, so that the second run's challenger replaces it.
FIRST_VARIANTS = "variants={als: {model: als, settings: {factors: 1, epochs: 2}}}"
SECOND_VARIANTS = "variants={ease: {model: ease, trials: 2}}"


def freeze_project(output_directory):
    project_directory = output_directory / "shop"
    export_path = output_directory / "exports/orders.csv"
    export_path.parent.mkdir()
    # MLflow records the temporary directory that it copied a model from.
    (output_directory / "tmp").mkdir()
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "HOME": str(output_directory / "tmp"),
        "TMPDIR": str(output_directory / "tmp"),
        "LOGNAME": "analyst",
    }

    def run_recmill(*arguments, cwd=project_directory):
        command = ["recmill", *arguments]
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True)

    make_products().to_csv(output_directory / "products.csv", index=False)
    write_export(EXPORT_DAYS[0], export_path)
    options = ["--data=exports", "--items=products.csv", "--set=training.threads=1"]
    run_recmill("init", "shop", *options, "--set", FIRST_VARIANTS, cwd=output_directory)
    (project_directory / "blocked.txt").write_text("00001\n")
    run_recmill("run")
    calls = {"1": record_lists(project_directory)}
    write_export(EXPORT_DAYS[1], export_path)
    run_recmill("run", "--set", SECOND_VARIANTS)
    calls["2"] = record_lists(project_directory)
    run_recmill("rollback", "--reason", "unexpected lists")

    write_export(EXPORT_DAYS[2], output_directory / "next-orders.csv")
    expected = {
        "calls": calls,
        "versions": json.loads(run_recmill("versions", "--json")),
        "next_event_count": len(make_orders(EXPORT_DAYS[2].stop)),
    }
    (output_directory / "expected.json").write_text(json.dumps(expected))


def make_orders(day_count):
    """Return order lines. A higher `day_count` only appends rows."""
    rng = np.random.default_rng(0)
    category_size = ITEM_COUNT // len(CATEGORIES)
    rows = []
    for order in range(day_count * ORDERS_PER_DAY):
        user = rng.integers(USER_COUNT)
        customer = "guest" if order % 25 == 0 else f"c{user}"
        time = pd.Timestamp("2024-03-01") + order * pd.Timedelta(days=1) / ORDERS_PER_DAY
        for offset in rng.choice(category_size, rng.integers(1, 4), replace=False):
            item = user % len(CATEGORIES) * category_size + offset
            rows.append((f"A{order}", customer, f"{item:05}", time, 1 + offset % 2))
    return pd.DataFrame(rows, columns=["Order ID", "Customer ID", "SKU", "Order Date", "Quantity"])


def write_export(days, path):
    make_orders(days.stop)[len(make_orders(days.start)) :].to_csv(path, index=False)


def make_products():
    items = range(ITEM_COUNT)
    categories = [CATEGORIES[item * len(CATEGORIES) // ITEM_COUNT] for item in items]
    return pd.DataFrame(
        {
            "SKU": [f"{item:05}" for item in items],
            "Product Name": [f"{category} {item}" for item, category in enumerate(categories)],
            "Category": categories,
            "in_stock": [item != 2 for item in items],
        }
    )


def record_lists(project_directory):
    """Record the champion's lists, which omit the blocked and the unavailable item."""
    model = pipeline.champion(project_directory)
    requests = [{"user": "c4"}, {"history": ["00003", "00005"]}, {}]
    return [record_call(model, "recommend", k=ITEM_COUNT, **request) for request in requests]
