"""The commands, called in this process."""

from contextlib import chdir

import pandas as pd
from typer.testing import CliRunner

from pipeline.cli.main import app
from pipeline.params import checked


def recmill(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def init(data, *options, folder="shop"):
    """What it said, and the settings that it wrote."""
    if isinstance(data, pd.DataFrame):
        data.to_csv("orders.csv", index=False)
        data = "orders.csv"
    said = recmill("init", folder, "--data", data, *options)
    with chdir(folder):
        return said, checked()
