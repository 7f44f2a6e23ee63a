import sys
from pathlib import Path

import pytest

from benchmarks.peers import find_base_python


def test_find_base_python_takes_the_variables_path(monkeypatch):
    interpreter = Path(sys.executable).resolve()
    monkeypatch.setenv("RECMILL_PEER_PYTHON", str(interpreter))
    assert Path(find_base_python()).resolve() == interpreter


def test_find_base_python_names_the_variable_if_python_is_absent(monkeypatch, tmp_path):
    monkeypatch.setenv("RECMILL_PEER_PYTHON", str(tmp_path / "python"))
    with pytest.raises(SystemExit, match=r"was not found.*set RECMILL_PEER_PYTHON"):
        find_base_python()
